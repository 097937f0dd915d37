// Package fakecluster is an in-memory Kubernetes cluster, for unit tests of code
// that takes a dynamic client.
//
// Unlike client-go's fake, it behaves like an API server in these ways. One test
// suite checks each of them here and on a real server:
//
//   - Objects have UIDs and resourceVersions. A stale write or a failed
//     precondition is a conflict, and a write that changes nothing is not stored.
//   - Workloads, Jobs, CronJobs, Ingresses, NetworkPolicies, PodDisruptionBudgets,
//     CRDs and custom resources have generations.
//   - Status subresources, finalizers, dry-run, generateName, DeleteCollection,
//     merge patches and JSON patches work.
//   - Lists and watches take label selectors, and field selectors on metadata.name
//     and metadata.namespace. Lists have pages, and watches resume.
//   - An object needs its Namespace, and a custom resource needs its CRD. Deleting
//     either deletes its objects, and waits for their finalizers.
//
// CRDs become established, and Namespaces and CRDs are emptied, before the request
// returns. A real cluster takes some time for that.
//
// A test can also take the cluster down, freeze it, rebuild it, intercept and
// read its requests, admit objects, and mark them healthy or failed.
//
// # Limits
//
// Server-side apply, strategic merge patches, other field selectors, watches with
// sendInitialEvents, and subresources other than status give an error that says so.
//
// There are no schemas. It validates labels, annotations, that a name fits in a path,
// and the names and versions of a CRD. Of a real server's defaults, it has only a
// Deployment's replicas and revisionHistoryLimit, and those of a Namespace.
// [Cluster.Admit] can add both. Managed fields are not tracked. No other controller
// runs: nothing makes Pods, and owner references and propagation policies have no
// effect. A built-in kind is served at one version, and the versions of a custom
// kind differ only in apiVersion.
//
// # With testing/synctest
//
// Create the cluster inside the bubble. Its only goroutines are those of watches,
// and each ends when its watch is stopped or its context ends.
//
// If client-go's informers meet an error in a bubble, set ErrorHandlers of
// k8s.io/apimachinery/pkg/util/runtime to nil first. The default handler would sleep
// until the bubble's clock has reached the real date.
package fakecluster
