package federate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/internal/variables"
)

// Render returns the object for a cluster, whether or not it is placed there. It applies
// the policies, then the resource's own overrides, and then expands the variables.
//
// It fails if an override does not apply or changes the object's identity, or if the
// cluster lacks a value. For the zero Cluster it leaves variables and images as they are.
// A resource with a replica split must come from [Resource.Among].
func (r *Resource) Render(cluster Cluster) (*unstructured.Unstructured, error) {
	s := r.newRendering(cluster)
	if err := s.run(); err != nil {
		return nil, err
	}
	return s.obj, nil
}

// Edit is one place where an object differs from its template in a cluster. It holds no value.
type Edit struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	// Path is a JSON pointer, with [name=x] for a list's items that have names.
	Path string
	// By says, for people, which policy or override made the edit, or else
	// "variables" or "the replica split".
	By string
}

// Explain returns the edits that [Resource.Render] makes, in its order, or its error.
func (r *Resource) Explain(cluster Cluster) ([]Edit, error) {
	s := r.newRendering(cluster)
	s.before = r.body.Unpack()
	if err := s.run(); err != nil {
		return nil, err
	}
	return s.edits, nil
}

// rendering is one object on its way to one cluster.
type rendering struct {
	*Resource
	cluster Cluster
	obj     *unstructured.Unstructured
	// expands is set if the whole object is expanded at the end. Nothing is expanded twice.
	expands bool
	// written has what each rewritten image was at first, by its container and its present text.
	written map[[2]string]string

	// inserted counts the bytes that variables have given so far.
	inserted int
	// before is the object after the previous step. It is nil unless edits are wanted.
	before map[string]any
	edits  []Edit
}

func (r *Resource) newRendering(cluster Cluster) *rendering {
	return &rendering{
		Resource: r, cluster: cluster, obj: &unstructured.Unstructured{Object: r.body.Unpack()},
		expands: !cluster.isZero() && r.expandsIn(cluster),
	}
}

func (s *rendering) run() error {
	for _, o := range s.overrides {
		if o.appliesTo(s.cluster) {
			if err := s.applyOverride(o); err != nil {
				return err
			}
		}
	}
	if s.expands {
		expanded, err := variables.ExpandAll(s.obj.Object, s.resolve)
		if err != nil {
			return err
		}
		s.obj.Object, _ = expanded.(map[string]any)
		if err := s.checkPatched(); err != nil {
			return fmt.Errorf("variables: %w", err)
		}
		s.noteEdits("variables")
	}
	if s.spec.Split != nil {
		if s.schedule == nil {
			return fmt.Errorf("%s has a replica split: call Among with the fleet before Render", s.ref)
		}
		// This comes last, because KubeFed's scheduler left its own replica counts in the overrides.
		tree.Set(s.obj.Object, int64(s.schedule[s.cluster.Name]), "spec", "replicas")
		s.noteEdits("the replica split")
	}
	return nil
}

func (s *rendering) applyOverride(o override) error {
	for i, patch := range o.Patches {
		if err := s.applyPatch(o, patch); err != nil {
			return fmt.Errorf("%s: %w", o.patchName(i), err)
		}
		s.noteEdits(o.patchName(i))
	}
	if err := s.checkPatched(); err != nil {
		return fmt.Errorf("%s: %w", o.name(), err)
	}
	fields.StripSystem(s.obj.Object)
	if s.cluster.isZero() || len(o.Images) == 0 {
		return nil
	}
	for i, entry := range o.Images {
		if err := s.rewriteImages(entry); err != nil {
			return fmt.Errorf("%s: %w", o.imageName(i), err)
		}
		s.noteEdits(o.imageName(i))
	}
	// A path may point anywhere.
	if err := s.checkPatched(); err != nil {
		return fmt.Errorf("%s: %w", o.name(), err)
	}
	return nil
}

func (s *rendering) applyPatch(o override, patch Patch) (err error) {
	if o.policy != "" && !s.expands && !s.cluster.isZero() {
		patch.Value, err = variables.ExpandAll(patch.Value, s.resolve)
		if err != nil {
			return err
		}
	}
	s.obj.Object, err = patch.apply(s.obj.Object)
	return err
}

func (s *rendering) checkPatched() error {
	if RefOf(s.obj) != s.ref || !isPathSegment(s.obj.GroupVersionKind().Version) {
		return fmt.Errorf("must not change the apiVersion, kind, namespace or name of %s, but for the version within its group", s.ref)
	}
	return cmp.Or(checkMetadata(s.obj.Object), policy.Check(s.obj.Object))
}

// noteEdits puts the changes since the last call down to a step.
func (s *rendering) noteEdits(by string) {
	if s.before == nil {
		return
	}
	after := tree.CopyMap(s.obj.Object)
	fields.StripSystem(after)
	tree.Differences(s.before, after, func(path []string, from, to any) {
		path = tree.WithItemNames(after, path)
		// Name the key that was set, and not the maps that were made to hold it.
		for made, _ := to.(map[string]any); from == nil && len(made) == 1 && made["name"] == nil; {
			key := slices.Collect(maps.Keys(made))[0]
			path, made = append(path, key), tree.Map(made, key)
		}
		s.edits = append(s.edits, Edit{Path: tree.Pointer(path), By: by})
	})
	s.before = after
}
