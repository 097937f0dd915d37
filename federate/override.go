package federate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/internal/variables"
)

// Override changes the object for some clusters. It needs exactly one of
// ClusterName and ClusterSelector.
type Override struct {
	ClusterName     string                `json:"clusterName,omitempty"`
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// Patches apply in order. A bad one fails only the clusters that it applies to.
	Patches []Patch `json:"clusterOverrides,omitempty"`
	// Images apply in order, after the patches.
	Images []Image `json:"images,omitempty"`
}

// override is an Override that has been checked and copied.
type override struct {
	Override
	// index is its place among those of its resource or, if that is not empty, its policy.
	index  int
	policy string

	matcher      labels.Selector
	setsReplicas bool
	// apiVersion is zero unless a patch sets it.
	apiVersion schema.GroupVersion
	// setsExpand is the value that the patches give the expand annotation, or nil if they leave it.
	setsExpand  *string
	setsAfter   bool
	setsRestart bool
	// patchVariables are found only where they may be expanded.
	patchVariables, imageVariables []variables.Variable
}

func (o override) name() string {
	if o.policy != "" {
		return fmt.Sprintf("%s: overrides[%d]", policyName(o.policy), o.index)
	}
	return fmt.Sprintf("overrides[%d]", o.index)
}

func (o override) patchName(i int) string { return fmt.Sprintf("%s.clusterOverrides[%d]", o.name(), i) }

func (o override) imageName(i int) string { return fmt.Sprintf("%s.images[%d]", o.name(), i) }

func compileOverride(in Override, index int) (override, error) {
	out := override{index: index, Override: Override{ClusterName: in.ClusterName, ClusterSelector: in.ClusterSelector.DeepCopy(), Images: slices.Clone(in.Images)}}
	if (in.ClusterName == "") == (in.ClusterSelector == nil) {
		return out, fmt.Errorf("%s: needs either clusterName or clusterSelector", out.name())
	}
	var err error
	out.matcher, err = metav1.LabelSelectorAsSelector(in.ClusterSelector)
	if err != nil {
		return out, fmt.Errorf("%s: clusterSelector: %w", out.name(), err)
	}
	for i, patch := range in.Patches {
		patch.Value, err = tree.Normalize(patch.Value)
		if err != nil {
			return out, fmt.Errorf("%s: clusterOverrides[%d] %w", out.name(), i, err)
		}
		out.Patches = append(out.Patches, patch)
		out.setsReplicas = out.setsReplicas || patch.setsReplicas()
		out.apiVersion = cmp.Or(patch.apiVersion(), out.apiVersion)
	}
	for i, entry := range in.Images {
		used, err := entry.check()
		if err != nil {
			return out, fmt.Errorf("%s: %w", out.imageName(i), err)
		}
		out.imageVariables = append(out.imageVariables, used...)
	}
	const untouched = "untouched"
	probe := out.patchMetadata(map[string]any{"annotations": map[string]any{policy.Expand: untouched, policy.After: untouched, policy.Restart: untouched}})
	out.setsAfter = marker.Annotation(probe, policy.After) != untouched
	out.setsRestart = marker.Annotation(probe, policy.Restart) != untouched
	if setting := marker.Annotation(probe, policy.Expand); setting != untouched {
		out.setsExpand = &setting
	}
	return out, nil
}

func (o *override) findPatchVariables() error {
	o.patchVariables = nil
	for i, patch := range o.Patches {
		if variables.In(patch.apiVersion().String()) {
			return fmt.Errorf("%s: an apiVersion cannot have a variable", o.patchName(i))
		}
		used, err := variables.Find(patch.Value)
		if err != nil {
			return fmt.Errorf("%s: %w", o.patchName(i), err)
		}
		o.patchVariables = append(o.patchVariables, used...)
	}
	return nil
}

func (o override) appliesTo(cluster Cluster) bool {
	if o.ClusterSelector == nil {
		return o.ClusterName == cluster.Name
	}
	return o.matcher.Matches(labels.Set(cluster.Labels))
}

// patchMetadata returns an object that had only metadata, after the patches that fit it.
func (o override) patchMetadata(metadata any) map[string]any {
	obj := map[string]any{"metadata": metadata}
	for _, patch := range o.Patches {
		if patch.Path != "" && !strings.HasPrefix(patch.Path, "/metadata") {
			continue
		}
		if patched, err := patch.apply(obj); err == nil {
			obj = patched
		}
	}
	return obj
}

// addOverride finds a bad policy annotation in an override before any cluster is
// written to. Its other faults fail only the clusters that it applies to.
func (r *Resource) addOverride(o override) error {
	if err := policy.Check(o.patchMetadata(r.body.Unpack()["metadata"])); err != nil {
		return fmt.Errorf("%s: %w", o.name(), err)
	}
	r.overrides = append(r.overrides, o)
	return nil
}
