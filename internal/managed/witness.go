package managed

import (
	"slices"

	"github.com/fedsync/fedsync/internal/tree"
)

// Undisturbed reports whether the live object differs from merged only by what the
// server made of our own write: defaults, normalised values, and what admission
// did. The caller must know that merged comes from the template that we last sent.
//
// A manager that changes a value becomes its owner, and removing a value ends its
// ownership. So the server made a difference if we still own that field, or if it is
// an added field that nobody owns.
func (o *Owners) Undisturbed(merged map[string]any, builtIn bool) bool {
	ours, theirs := o.Ours(), o.Theirs()
	live := tree.Without(o.live, "metadata", "managedFields")
	if !ours.At("status").Any() && !theirs.At("status").Any() {
		// The status is a subresource, so our writes cannot change it.
		merged, live = tree.Without(merged, "status"), tree.Without(live, "status")
	}
	return ours.Any() && witness{builtIn}.explains("", merged, live, ours, theirs)
}

type witness struct{ builtIn bool }

func (w witness) explains(name string, wanted, live any, ours, theirs Fields) bool {
	switch {
	case tree.Equal(wanted, live):
		return true
	case wanted == nil:
		return theirs.Within(ours)
	case live == nil:
		return ours.Any() || w.builtIn && isOmitted(name, wanted)
	case !tree.IsEmpty(live) && ours.Whole() && theirs.below == nil:
		return true
	case !tree.IsEmpty(live) && theirs.Whole() && !ours.Any():
		return false
	}
	switch wanted := wanted.(type) {
	case map[string]any:
		members, isMap := live.(map[string]any)
		return isMap && w.explainsMap(wanted, members, ours, theirs)
	case []any:
		items, isList := live.([]any)
		return isList && w.explainsList(wanted, items, ours, theirs)
	}
	return false
}

func (w witness) explainsMap(wanted, live map[string]any, ours, theirs Fields) bool {
	for name, value := range wanted {
		if !w.explains(name, value, live[name], ours.At(name), theirs.At(name)) {
			return false
		}
	}
	for name := range live {
		if wanted[name] == nil && !theirs.At(name).Within(ours.At(name)) {
			return false
		}
	}
	return true
}

// explainsList also checks the order of the wanted items, because managed fields do
// not show that one was moved.
func (w witness) explainsList(wanted, live []any, ours, theirs Fields) bool {
	for _, liveItem := range live {
		ourItem, theirItem := ours.Item(liveItem), theirs.Item(liveItem)
		isNext := len(wanted) > 0 && (ours.SameItem(wanted[0], liveItem) || theirs.SameItem(wanted[0], liveItem))
		if !isNext && !theirItem.Within(ourItem) || isNext && !w.explains("", wanted[0], liveItem, ourItem, theirItem) {
			return false
		}
		if isNext {
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0 && (ours.below != nil || theirs.below != nil)
}

// isOmitted reports whether a server stores nothing for this value of a built-in kind's field.
func isOmitted(name string, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if !isOmitted(name, member) {
				return false
			}
		}
		// An empty struct that means something is stored, and its removal is drift.
		return len(value) > 0 || !slices.Contains(meaningfulWhenEmpty, name)
	case []any:
		return len(value) == 0
	case string:
		return value == "" && slices.Contains(omittedWhenBlank, name)
	}
	return value == nil || (value == false || tree.Equal(value, int64(0))) && slices.Contains(omittedWhenZero, name)
}

// A server leaves these out when they are false, 0 or "". Others, such as
// allowPrivilegeEscalation, are stored, so their absence is drift. A name that is
// missing here costs a needless update, and only where there is no record.
var (
	omittedWhenZero = []string{
		"readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty", "hostPort", "initialDelaySeconds",
		"minReadySeconds", "paused", "publishNotReadyAddresses", "unschedulable", "globalDefault", "insecureSkipTLSVerify", "preserveUnknownFields",
	}
	omittedWhenBlank = []string{
		"value", "subPath", "subPathExpr", "workingDir", "priorityClassName", "nodeName", "hostname", "subdomain", "serviceAccountName",
		"serviceAccount", "loadBalancerIP", "externalName", "host", "hostIP", "path", "name", "namespace", "prefix", "volumeName", "medium", "caBundle",
	}
	meaningfulWhenEmpty = []string{"selector", "namespaceSelector", "podSelector", "objectSelector"}
)
