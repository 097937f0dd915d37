// Package federate turns a federated object into one object per cluster, and
// back. It is pure: no clock, and no I/O but what a caller's RESTMapper does.
//
// To extract a template, or to see what one cluster gets:
//
//	template, err := federate.Template(obj)
//	resources, err := federate.Load(objs, federate.Options{Placement: federate.Everywhere()})
//	rendered, err := resources[0].Render(federate.Cluster{Name: "eu"})
//
// A [Resource] is one object together with where it goes and how it differs per
// cluster. [Load] makes resources from manifests: KubeFed's federated objects
// (types.kubefed.io/v1beta1 and core.federation.k8s.io/v1alpha1), plain objects
// and live ones. [New] makes one in Go, from an object and a [Spec].
//
// A [Policy] places and overrides many objects at once, and variables such as
// ${cluster.values.region} let one manifest serve clusters that differ.
//
// [Resource.Target] says what is to happen in a cluster, and [Resource.Render]
// what the cluster gets. Package propagate acts on both.
package federate
