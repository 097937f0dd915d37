package fields

import (
	"cmp"
	"slices"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/tree"
)

func serviceRules() []rule {
	hasIP := func(service map[string]any) bool { return serviceType(service) != "ExternalName" }
	balanced := func(service map[string]any) bool { return serviceType(service) == "LoadBalancer" }
	probed := func(service map[string]any) bool {
		return balanced(service) && tree.String(service, "spec", "externalTrafficPolicy") == "Local"
	}
	return []rule{
		rule{retain: retainClusterIPs, strip: stripClusterIPs}.when(hasIP),
		assigned("spec", "ipFamilies").when(hasIP),
		retained("spec", "ipFamilyPolicy").when(hasIP),
		retained("spec", "loadBalancerClass").when(balanced),
		assigned("spec", "healthCheckNodePort").when(probed),
		rule{retain: retainNodePorts, strip: stripNodePorts}.when(func(service map[string]any) bool {
			return balanced(service) || serviceType(service) == "NodePort"
		}),
	}
}

func serviceType(service map[string]any) string { return tree.String(service, "spec", "type") }

func retainClusterIPs(desired, live map[string]any) {
	declared := tree.String(desired, "spec", "clusterIP")
	if list := tree.List(desired, "spec", "clusterIPs"); declared == "" && len(list) > 0 {
		declared, _ = list[0].(string)
	}
	// The two fields must agree. If the template sets another address, keep neither.
	if declared == "" || declared == tree.String(live, "spec", "clusterIP") {
		tree.Fill(desired, live, "spec", "clusterIP")
		tree.Fill(desired, live, "spec", "clusterIPs")
	}
}

func stripClusterIPs(service, authored map[string]any) {
	stripped("spec", "clusterIPs").strip(service, authored)
	if tree.String(service, "spec", "clusterIP") != "None" {
		stripped("spec", "clusterIP").strip(service, authored)
	}
}

func retainNodePorts(desired, live map[string]any) {
	ports, livePorts := tree.Maps(desired, "spec", "ports"), tree.Maps(live, "spec", "ports")
	// A port keeps its node port by number first, and by name if it was renumbered.
	for _, same := range []func(a, b map[string]any) bool{samePort, sameName} {
		for _, port := range ports {
			i := slices.IndexFunc(livePorts, func(livePort map[string]any) bool { return same(port, livePort) })
			if i < 0 || port["nodePort"] != nil || livePorts[i]["nodePort"] == nil {
				continue
			}
			taken := slices.ContainsFunc(ports, func(other map[string]any) bool {
				return protocol(other) == protocol(port) && tree.Equal(other["nodePort"], livePorts[i]["nodePort"])
			})
			if !taken {
				port["nodePort"] = livePorts[i]["nodePort"]
			}
		}
	}
}

func stripNodePorts(service, authored map[string]any) {
	for _, port := range tree.Maps(service, "spec", "ports") {
		pinned := slices.ContainsFunc(tree.Maps(authored, "spec", "ports"), func(written map[string]any) bool {
			return samePort(port, written) && written["nodePort"] != nil
		})
		if !pinned {
			delete(port, "nodePort")
		}
	}
}

func samePort(a, b map[string]any) bool {
	return tree.Equal(a["port"], b["port"]) && protocol(a) == protocol(b)
}

func sameName(a, b map[string]any) bool { return tree.Equal(a["name"], b["name"]) }

func protocol(port map[string]any) string { return cmp.Or(tree.String(port, "protocol"), "TCP") }

// PinnedPorts is a digest of the node ports that a Service's template sets, or "" if it sets none.
func PinnedPorts(service map[string]any) string {
	var pinned []any
	for _, port := range append(tree.Maps(service, "spec", "ports"), map[string]any{"nodePort": tree.Get(service, "spec", "healthCheckNodePort")}) {
		if port["nodePort"] != nil {
			pinned = append(pinned, port["nodePort"])
		}
	}
	if len(pinned) == 0 {
		return ""
	}
	return digest.Of(pinned...)
}

// UnpinPorts removes a node port from desired wherever live already has one, so that
// live's is retained.
func UnpinPorts(desired, live map[string]any) {
	if tree.Get(live, "spec", "healthCheckNodePort") != nil {
		tree.Delete(desired, "spec", "healthCheckNodePort")
	}
	for _, port := range tree.Maps(desired, "spec", "ports") {
		if slices.ContainsFunc(tree.Maps(live, "spec", "ports"), func(other map[string]any) bool {
			return (samePort(port, other) || sameName(port, other)) && other["nodePort"] != nil
		}) {
			delete(port, "nodePort")
		}
	}
}

// HasOtherPorts reports whether live lacks a node port that desired sets.
func HasOtherPorts(desired, live map[string]any) bool {
	health := tree.Get(desired, "spec", "healthCheckNodePort")
	return !tree.Covers(tree.Get(live, "spec", "healthCheckNodePort"), health) ||
		slices.ContainsFunc(tree.Maps(desired, "spec", "ports"), func(port map[string]any) bool {
			return port["nodePort"] != nil && tree.Find(tree.Maps(live, "spec", "ports"), "nodePort", port["nodePort"]) == nil
		})
}
