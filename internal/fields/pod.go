package fields

import (
	"slices"
	"strings"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

const tokenVolumePrefix = "kube-api-access-"

var containerLists = [...]string{"containers", "initContainers"}

func podRules() []rule {
	return []rule{
		// This must run first, before other rules change desired.
		{retain: retainAdmittedSpec},
		assigned("spec", "nodeName"),
		assigned("spec", "priority"),
		assigned("spec", "preemptionPolicy"),
		assigned("spec", "overhead"),
		assigned("spec", "ephemeralContainers"),
		retained("spec", "priorityClassName"),
		retained("spec", "imagePullSecrets"),
		{retain: retainServiceAccount},
		{retain: retainTolerations},
		{retain: retainTokenVolume, strip: stripTokenVolume},
	}
}

// PodSpecDigest covers the part of a Pod's spec that no update may change.
func PodSpecDigest(pod map[string]any) string {
	spec := tree.CopyMap(tree.Map(pod, "spec"))
	delete(spec, "activeDeadlineSeconds")
	delete(spec, "tolerations")
	for _, list := range containerLists {
		for _, container := range tree.Maps(spec, list) {
			delete(container, "image")
		}
	}
	return digest.Of(spec)
}

// retainAdmittedSpec keeps the member's spec, as long as the immutable part of our
// template has not changed. Admission may add anything to a Pod, such as a sidecar,
// and a server refuses an update that lacks it.
func retainAdmittedSpec(desired, live map[string]any) {
	if marker.DeclaredOn(live).PodSpec != PodSpecDigest(desired) {
		return
	}
	declared, spec := tree.Map(desired, "spec"), tree.CopyMap(tree.Map(live, "spec"))
	for _, field := range []string{"activeDeadlineSeconds", "tolerations"} {
		if declared[field] != nil {
			spec[field] = declared[field]
		}
	}
	for _, list := range containerLists {
		for _, container := range tree.Maps(declared, list) {
			if admitted := tree.Find(tree.Maps(spec, list), "name", container["name"]); admitted != nil {
				admitted["image"] = container["image"]
			}
		}
	}
	desired["spec"] = spec
}

// retainServiceAccount keeps the member's account only if the template sets neither
// field. They are aliases.
func retainServiceAccount(desired, live map[string]any) {
	if tree.String(desired, "spec", "serviceAccountName")+tree.String(desired, "spec", "serviceAccount") == "" {
		tree.Fill(desired, live, "spec", "serviceAccountName")
		tree.Fill(desired, live, "spec", "serviceAccount")
	}
}

// retainTolerations keeps all of live's tolerations, because a server refuses to
// remove one from a Pod.
func retainTolerations(desired, live map[string]any) {
	var tolerations []any
	declared := tree.Maps(desired, "spec", "tolerations")
	for _, toleration := range tree.Maps(live, "spec", "tolerations") {
		i := slices.IndexFunc(declared, func(other map[string]any) bool {
			return tree.Equal(tree.Without(other, "tolerationSeconds"), tree.Without(toleration, "tolerationSeconds"))
		})
		if i >= 0 {
			toleration = declared[i]
			declared = slices.Delete(declared, i, i+1)
		}
		tolerations = append(tolerations, tree.Copy(toleration))
	}
	for _, toleration := range declared {
		tolerations = append(tolerations, toleration)
	}
	if len(tolerations) > 0 {
		tree.Set(desired, tolerations, "spec", "tolerations")
	}
}

func isTokenVolume(volumeOrMount map[string]any) bool {
	return strings.HasPrefix(tree.String(volumeOrMount, "name"), tokenVolumePrefix)
}

func retainTokenVolume(desired, live map[string]any) {
	retainItems := func(to, from map[string]any, list string) {
		if to == nil || slices.ContainsFunc(tree.Maps(to, list), isTokenVolume) {
			return
		}
		for _, item := range tree.Maps(from, list) {
			if isTokenVolume(item) {
				to[list] = append(tree.List(to, list), tree.Copy(item))
			}
		}
	}
	spec, liveSpec := tree.Map(desired, "spec"), tree.Map(live, "spec")
	retainItems(spec, liveSpec, "volumes")
	for _, list := range containerLists {
		for _, container := range tree.Maps(spec, list) {
			retainItems(container, tree.Find(tree.Maps(liveSpec, list), "name", container["name"]), "volumeMounts")
		}
	}
}

func stripTokenVolume(pod, authored map[string]any) {
	keep := func(item map[string]any) bool {
		return !isTokenVolume(item) || tree.Find(tree.Maps(authored, "spec", "volumes"), "name", item["name"]) != nil
	}
	tree.Filter(pod, keep, "spec", "volumes")
	for _, list := range containerLists {
		for _, container := range tree.Maps(pod, "spec", list) {
			tree.Filter(container, keep, "volumeMounts")
		}
	}
}
