// Package health judges whether a live object has reached the state that its
// spec asks for. It looks at the object alone: no requests, and no clock.
//
// [Of] has rules for Deployments, StatefulSets, DaemonSets, ReplicaSets, Jobs,
// Pods, PersistentVolumeClaims, Services, CustomResourceDefinitions, APIServices
// and PodDisruptionBudgets, by group and kind.
// [Checks] adds rules of your own, and sums up copies across clusters. An object's
// annotation fedsync.io/healthy-when wins over both: condition=Type[=Status] or
// jsonpath={.path}[=value], as kubectl wait has them, or exists.
//
// A status that describes an earlier generation is [Progressing], whatever it
// says. That relies on the controller recording the generation that it saw. A
// custom resource that records none is taken at its word here, and one with no
// status is [Healthy], as a ConfigMap is. A rollout asks for more: see "Health" in
// docs/rollouts.md.
//
// # Custom kinds
//
// Argo Rollouts have a rule of their own. Any other custom kind is judged by the
// conventions that operators follow, and the message names the field that decided.
//
//   - Ready, Available, Healthy, Synced, Reconciled, Accepted, Programmed,
//     ResolvedRefs, Admitted, Valid and Succeeded must be True where they are present.
//   - Stalled, Failed, Degraded, Invalid and Rejected are failures, unless the
//     operator also says that it is still trying. Error, Paused, Progressing and
//     their like are Progressing.
//   - The conditions of each parent, ancestor and listener count too, each with
//     its own generation.
//   - The words in status.phase, state, status and health count: Failed or
//     Degraded is a failure, and Error, Pending or NotReady is Progressing. A word
//     that is not known counts as healthy.
//   - status.ready and status.healthy must not be false, and status.error must be empty.
//   - Unless Ready, Available or Healthy is True, lesser signs count as well:
//     conditions such as DatabaseReady, the same fields up to two levels down, and
//     too few ready replicas.
//
// # Differences from kstatus
//
// The conventions are those of kstatus, the library behind Flux and kpt, whose
// Current and InProgress are Healthy and Progressing here. These cases differ,
// mostly so that a rollout gated on health does not go on too early:
//
//   - A condition whose own observedGeneration is behind makes the object
//     Progressing. A condition that no rule reads is excused once another shows
//     the current generation, since controllers set some only once.
//   - A Deployment, StatefulSet or ReplicaSet that has a generation but no
//     status.observedGeneration is Progressing.
//   - A StatefulSet with the OnDelete strategy is Progressing until its Pods are
//     ready and have been replaced.
//   - A StatefulSet with minReadySeconds is Progressing until its Pods are available.
//   - An APIService is Progressing until it is Available.
//   - Of a custom kind, kstatus reads only Reconciling, Stalled and Ready.
//   - A running Job is Progressing until it completes.
//   - A Pod in the Failed phase is Failed, not Current.
//   - An unschedulable Pod stays Progressing; kstatus fails it after 15 seconds.
//   - A DaemonSet without a generation, as from a fake client, is judged by its counts.
//   - There are no errors. A Pod in an unknown phase is Progressing, an
//     observedGeneration may be a string of digits, and any other field of the
//     wrong type counts as absent.
package health
