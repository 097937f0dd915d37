package federate

// Annotations that you can put on a manifest, or in a template, to say how its copies are treated.
const (
	// AnnotationKeep, if "true", keeps a copy that would be deleted. It only loses fedsync's markers.
	AnnotationKeep = "fedsync.io/keep"
	// AnnotationWrite is "replace", "apply", or "create" for a copy that is never updated.
	AnnotationWrite = "fedsync.io/write"
	// AnnotationMemberFields lists JSON pointers, separated by commas. Those fields
	// are set when the copy is created, and never again.
	AnnotationMemberFields = "fedsync.io/member-fields"
	// AnnotationExpand, "true" or "false", says whether ${cluster...} variables are expanded.
	AnnotationExpand = "fedsync.io/expand"
	// AnnotationHealthyWhen is the object's own rule of health. See package health.
	AnnotationHealthyWhen = "fedsync.io/healthy-when"
	// AnnotationAfter lists objects as Kind[.group]/[namespace/]name, separated by commas.
	// In each cluster, they must be current and healthy before this one is written.
	AnnotationAfter = "fedsync.io/after"
	// AnnotationRestart is "true" or "false". It says whether a workload restarts when a ConfigMap
	// or Secret that it uses changes. By default it does so only in a rollout with waves.
	AnnotationRestart = "fedsync.io/restart"
)

// LabelCordon is a label of a cluster. If it is "true", a [Pick] puts no new copy there.
const LabelCordon = "fedsync.io/cordon"
