package federate

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	kjson "sigs.k8s.io/json"

	"github.com/fedsync/fedsync/internal/tree"
)

// Spec is what a federated object says besides its template.
type Spec struct {
	// Placement defaults to Options.Placement.
	Placement Placement
	// Overrides apply in order.
	Overrides []Override
	// RetainReplicas keeps a copy's spec.replicas even against the template,
	// which then gives only the first value. An override still wins, and so does a Split whenever the copy's share changes.
	RetainReplicas bool
	// Waves orders clusters for a rollout. A cluster belongs to the first
	// selector that matches it; those in no wave go last.
	Waves []metav1.LabelSelector
	// AllowEmptyWaves lets the rollout start although its first wave has no cluster.
	AllowEmptyWaves bool
	// Pacing gives the object a rollout of its own, as Waves do.
	Pacing Pacing
	// Rollback has the call or bundle that the object is in rolled back if it fails, as their own option does.
	Rollback bool
	// Suspend holds writes and removals everywhere, and SuspendClusters in the
	// named clusters.
	Suspend         bool
	SuspendClusters []string
	// Split divides spec.replicas among the placed clusters. A cluster for which
	// it has no Share is deselected.
	Split *Split
}

// specFormat is a federated object's spec, less its template.
type specFormat struct {
	Placement       *placementFormat `json:"placement,omitempty"`
	Overrides       []Override       `json:"overrides,omitempty"`
	RetainReplicas  bool             `json:"retainReplicas,omitempty"`
	Rollout         *rolloutFormat   `json:"rollout,omitempty"`
	Suspend         bool             `json:"suspend,omitempty"`
	SuspendClusters []string         `json:"suspendClusters,omitempty"`
}

type placementFormat struct {
	// This is a pointer because an empty list removes every copy, and an absent list does not.
	Clusters        *[]clusterFormat      `json:"clusters,omitempty"`
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	Pick            *Pick                 `json:"pick,omitempty"`
}

type clusterFormat struct {
	Name string `json:"name"`
}

type rolloutFormat struct {
	Waves           []waveFormat `json:"waves,omitempty"`
	AllowEmptyWaves bool         `json:"allowEmptyWaves,omitempty"`
	Rollback        bool         `json:"rollback,omitempty"`
	pacingFormat
}

type waveFormat struct {
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector"`
}

func parseSpec(obj map[string]any) (Spec, error) {
	fields := tree.Without(tree.Map(obj, "spec"), "template")
	var format struct {
		specFormat
		// tree.Without leaves a null template in place, so the decoder must accept it.
		Template *struct{} `json:"template"`
	}
	if err := decodeStrictly(fields, &format); err != nil {
		return Spec{}, err
	}
	return format.parse()
}

func (format specFormat) parse() (Spec, error) {
	spec := Spec{
		Overrides:       format.Overrides,
		RetainReplicas:  format.RetainReplicas,
		Suspend:         format.Suspend,
		SuspendClusters: format.SuspendClusters,
	}
	var err error
	if format.Rollout != nil {
		spec.AllowEmptyWaves = format.Rollout.AllowEmptyWaves
		spec.Rollback = format.Rollout.Rollback
		spec.Pacing, err = format.Rollout.parse()
		if err != nil {
			return Spec{}, err
		}
		for i, wave := range format.Rollout.Waves {
			if wave.ClusterSelector == nil {
				return Spec{}, fmt.Errorf("spec.rollout.waves[%d] needs a clusterSelector", i)
			}
			spec.Waves = append(spec.Waves, *wave.ClusterSelector)
		}
	}
	spec.Placement, err = format.Placement.parse()
	return spec, err
}

func (f *placementFormat) parse() (Placement, error) {
	var placement Placement
	if f == nil {
		return placement, nil
	}
	if f.ClusterSelector != nil {
		placement = Matching(*f.ClusterSelector)
	}
	if f.Clusters != nil {
		placement.names = sets.New[string]()
		for i, cluster := range *f.Clusters {
			if cluster.Name == "" {
				return placement, fmt.Errorf("spec.placement.clusters[%d] has no name", i)
			}
			placement.names.Insert(cluster.Name)
		}
	}
	if f.Pick != nil {
		placement = placement.Picking(*f.Pick)
	}
	return placement, nil
}

func (s Spec) format() (specFormat, error) {
	format := specFormat{
		Overrides:       s.Overrides,
		RetainReplicas:  s.RetainReplicas,
		Suspend:         s.Suspend,
		SuspendClusters: s.SuspendClusters,
	}
	if s.Placement.custom != nil {
		return format, errors.New("a placement decided by a function cannot be written as a federated object")
	}
	if !s.Placement.isZero() {
		format.Placement = &placementFormat{ClusterSelector: s.Placement.selector}
	}
	if s.Placement.names != nil {
		clusters := []clusterFormat{}
		for _, name := range sets.List(s.Placement.names) {
			clusters = append(clusters, clusterFormat{Name: name})
		}
		format.Placement.Clusters = &clusters
	}
	if s.Placement.pick.Count > 0 {
		format.Placement.Pick = &s.Placement.pick
	}
	if len(s.Waves) > 0 || s.AllowEmptyWaves || s.Rollback || s.Pacing != (Pacing{}) {
		format.Rollout = &rolloutFormat{AllowEmptyWaves: s.AllowEmptyWaves, Rollback: s.Rollback, pacingFormat: s.Pacing.format()}
		for i := range s.Waves {
			format.Rollout.Waves = append(format.Rollout.Waves, waveFormat{ClusterSelector: &s.Waves[i]})
		}
	}
	return format, nil
}

// decodeStrictly reads an object's spec into a struct, and refuses unknown fields.
func decodeStrictly[T any](spec map[string]any, into *T) error {
	data, err := json.Marshal(map[string]any{"spec": spec})
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(data, &struct {
		Spec *T `json:"spec"`
	}{into})
	if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) {
		return fmt.Errorf("%s has the wrong type: want %s", cleanFieldPath(mismatch.Field), describeType(mismatch.Type))
	}
	if err == nil && len(unknown) > 0 {
		return unknown[0]
	}
	return err
}

// cleanFieldPath drops the embedded structs, which the decoder names too.
func cleanFieldPath(path string) string {
	return strings.NewReplacer("specFormat.", "", "pacingFormat.", "").Replace(path)
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a map"
	case reflect.Slice:
		return "a list"
	default:
		return t.Kind().String()
	}
}

// encode returns a struct as unstructured content.
func encode[T any](value T) (map[string]any, error) {
	content, err := tree.Normalize(value)
	fields, _ := content.(map[string]any)
	return fields, err
}
