package fields

import (
	"strconv"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

func jobRules() []rule {
	generated := func(job map[string]any) bool { return !tree.Bool(job, "spec", "manualSelector") }
	rules := []rule{{retain: retainAdmittedTemplate}, {strip: restoreTTL}, assigned("spec", "selector").when(generated)}
	for _, label := range []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"} {
		rules = append(rules,
			assigned("spec", "template", "metadata", "labels", label).when(generated),
			stripped("metadata", "labels", label).when(generated))
	}
	return rules
}

// JobTemplateDigest covers a Job's pod template, which no update may change.
func JobTemplateDigest(job map[string]any) string {
	return digest.Of(tree.Get(job, "spec", "template"))
}

// retainAdmittedTemplate keeps the member's pod template, with what admission added
// to it, as long as ours has not changed. A server refuses any change to it.
func retainAdmittedTemplate(desired, live map[string]any) {
	if marker.DeclaredOn(live).PodSpec == JobTemplateDigest(desired) {
		tree.Set(desired, tree.Copy(tree.Get(live, "spec", "template")), "spec", "template")
	}
}

// restoreTTL puts back the original TTL of a Job whose TTL we have extended. It does
// nothing if authored has the TTL annotation too.
func restoreTTL(job, authored map[string]any) {
	ttl, err := strconv.ParseInt(marker.Annotation(job, marker.TTL), 10, 64)
	if err == nil && marker.Annotation(authored, marker.TTL) == "" {
		tree.Set(job, ttl, "spec", "ttlSecondsAfterFinished")
	}
}
