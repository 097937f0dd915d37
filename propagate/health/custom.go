package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fedsync/fedsync/internal/tree"
)

// This file judges a custom kind that has no rule of its own, by the conventions that operators follow.

// deepestPart bounds the search for the parts of a status, such as status.nodes[0].storage.
const deepestPart = 2

var (
	// summaries are the conditions that speak for the whole object.
	summaries = []string{"Ready", "Available", "Healthy"}
	// attachments are the lists of the Gateway API, and of OpenShift's routes, whose items have conditions.
	attachments = []string{"parents", "ancestors", "listeners", "ingress"}
	// pastWords mark the parts of a status that are not about the present.
	pastWords = words{"history", "last", "previous", "events"}
)

// verdict gathers what a status says. The first finding of each sort is the one that is named.
type verdict struct {
	failure, obstacle, good Result
	// isBusy is set if the operator says that it is still trying.
	isBusy bool
}

func (v *verdict) note(finding Result) {
	switch finding.Status {
	case Failed:
		v.failure = cmp.Or(v.failure, finding)
	case Progressing:
		v.obstacle = cmp.Or(v.obstacle, finding)
	case Healthy:
		v.good = cmp.Or(v.good, finding)
	}
}

func (v *verdict) result() Result {
	if v.failure.Status != "" && v.isBusy {
		v.failure.Status = Progressing
	}
	return cmp.Or(v.failure, v.obstacle, v.good, exists(nil))
}

// byConventions reads the well-known conditions and fields. It reads the lesser ones only if nothing
// speaks for the whole, since an operator that says Ready has weighed them already.
func byConventions(obj map[string]any) Result {
	var v verdict
	status := tree.Map(obj, "status")
	isVouchedFor := tree.Bool(status, "ready") || wordsOf(tree.String(status, "phase")).hasAny(endWords)
	for _, name := range summaries {
		if summary := conditionNamed(obj, name); summary.isTrue() {
			isVouchedFor = true
			v.note(summary.explains(Healthy))
		}
	}

	v.readConditions(obj, isVouchedFor)
	v.readAttachments(obj)
	v.readMainFields(status)
	if !isVouchedFor {
		v.readReplicas(obj)
		v.readPart("status", status, 0)
	}
	return v.result()
}

func (v *verdict) readConditions(obj map[string]any, isVouchedFor bool) {
	isReady := conditionNamed(obj, "Ready").isTrue()
	for _, c := range conditions(obj) {
		// Some operators leave Progressing set for good.
		isLeftOver := isReady && c.name() == "Progressing" && c.isTrue()
		isOutweighed := isVouchedFor && !c.isWellKnown()
		if isLeftOver || isOutweighed {
			continue
		}
		status := c.meaning()
		if status == Failed && c.isBehind(obj) {
			status = Progressing
		}
		v.note(c.explains(status))
		v.isBusy = v.isBusy || c.saysTrying()
	}
}

// readAttachments reads the conditions that an object has for each Gateway, listener or router.
func (v *verdict) readAttachments(obj map[string]any) {
	parents := tree.Maps(obj, "status", "parents")
	isWanted := func(entry map[string]any) bool { return !isFormerParent(obj, entry) }
	if len(parents) > 0 && !slices.ContainsFunc(parents, isWanted) {
		v.note(progressing("status.parents has none of spec.parentRefs"))
	}
	for _, list := range attachments {
		for i, item := range tree.Maps(obj, "status", list) {
			if isFormerParent(obj, item) {
				continue
			}
			all := conditionsIn(item)
			finding, isOutdated := outdatedCondition(obj, all)
			if !isOutdated {
				finding = firstObstacle(all, condition.isWellKnown)
			}
			v.note(within(fmt.Sprintf("status.%s[%d]", list, i), finding))
		}
	}
}

// isFormerParent reports whether a route no longer asks for a parent. A Gateway that has gone cannot take its entry out.
func isFormerParent(route, entry map[string]any) bool {
	parent := tree.Map(entry, "parentRef")
	wanted := tree.Maps(route, "spec", "parentRefs")
	if parent == nil || len(wanted) == 0 {
		return false
	}
	namespaceOf := func(ref map[string]any) string {
		return cmp.Or(tree.String(ref, "namespace"), tree.String(route, "metadata", "namespace"))
	}
	return !slices.ContainsFunc(wanted, func(ref map[string]any) bool {
		isSameGateway := tree.String(ref, "name") == tree.String(parent, "name") && namespaceOf(ref) == namespaceOf(parent)
		section := tree.String(parent, "sectionName")
		isSameSection := section == "" || section == tree.String(ref, "sectionName")
		return isSameGateway && isSameSection
	})
}

// firstObstacle returns the first of a part's conditions that counts, and is not well. A part's failure is not yet that of the whole.
func firstObstacle(all []condition, counts func(condition) bool) Result {
	for _, c := range all {
		if status := c.meaning(); counts(c) && status != "" && status != Healthy {
			return c.explains(Progressing)
		}
	}
	return Result{}
}

func within(path string, finding Result) Result {
	finding.Message = path + ": " + finding.Message
	return finding
}

func (v *verdict) readMainFields(status map[string]any) {
	for _, key := range mainFields {
		v.note(meaningOfField("status."+key, key, status[key]))
	}
}

// readReplicas is for the kinds that count their Pods as a Deployment does.
func (v *verdict) readReplicas(obj map[string]any) {
	desired, isSet := tree.Int(obj, "spec", "replicas")
	for _, field := range []string{"readyReplicas", "availableReplicas"} {
		if n, isReported := tree.Int(obj, "status", field); isSet && isReported && n < desired {
			v.note(progressing("status.%s is %d of %d", field, n, desired))
		}
	}
}

// readPart looks for an obstacle in one part of a status, and in the parts within it.
func (v *verdict) readPart(path string, part map[string]any, depth int) {
	if depth > 0 {
		v.note(within(path, firstObstacle(conditionsIn(part), condition.isWellKnown)))
	}
	for _, key := range slices.Sorted(maps.Keys(part)) {
		isRead := key == "conditions" || slices.Contains(attachments, key)
		if isRead || wordsOf(key).hasAny(pastWords) {
			continue
		}
		at := path + "." + key
		if finding := meaningOfField(at, key, part[key]); finding.Status != "" && finding.Status != Healthy {
			v.note(Result{Progressing, finding.Message})
		}
		if depth == deepestPart {
			continue
		}
		if inner := tree.Map(part, key); inner != nil {
			v.readPart(at, inner, depth+1)
		}
		for i, item := range tree.Maps(part, key) {
			v.readPart(fmt.Sprintf("%s[%d]", at, i), item, depth+1)
		}
	}
}
