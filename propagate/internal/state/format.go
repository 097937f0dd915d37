package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// The stored format is JSON, and later releases must keep reading it. Format 1 has
// no number and names no object: it is the controller's first annotation. Format 2
// keeps its list of clusters, and adds a letter for each of them to each group of objects.
// Format 3 adds the clusters' identities, the failures, the shares, the order of picks and the revisions, and may be packed.
const (
	secondFormat = 2
	format       = 3
	// absent stands for the zero Phase.
	absent = '-'
)

type stored struct {
	Format   int      `json:"format,omitempty"`
	Clusters []string `json:"clusters"`
	// Leaving and Found are format 1's.
	Leaving []string `json:"leaving,omitempty"`
	Found   []string `json:"found,omitempty"`

	Groups     []storedGroup `json:"groups,omitempty"`
	Clearances []Clearance   `json:"cleared,omitempty"`
	Entries    []storedEntry `json:"entries,omitempty"`

	Soaked map[string][]string `json:"soaked,omitempty"`
	Away   []string            `json:"away,omitempty"`
	// Handovers are by object, named as in a group.
	Handovers map[string]Handover `json:"handovers,omitempty"`

	// IDs has the same number of letters for each of Clusters.
	IDs        string            `json:"ids,omitempty"`
	FirstNames map[string]string `json:"firstNames,omitempty"`
	// Failed is by rollout, as Soaked is.
	Failed       map[string]storedFailures `json:"failed,omitempty"`
	Revisions    Revisions                 `json:"revisions,omitzero"`
	Newcomers    []string                  `json:"newcomers,omitempty"`
	Impersonates bool                      `json:"impersonates,omitempty"`
	// Packed stands for all fields but Format and Clusters.
	Packed []byte `json:"packed,omitempty"`
}

type storedFailures struct {
	Content string         `json:"content"`
	Waves   map[string]int `json:"waves"`
}

// storedGroup is the objects that share a placement and their phases.
type storedGroup struct {
	// Objects are group/version/plural/kind/namespace/name.
	Objects   []string `json:"objects"`
	Placement string   `json:"placement,omitempty"`
	Phases    string   `json:"phases"`
	// Shares has a number for each of the clusters.
	Shares     []int32  `json:"shares,omitempty"`
	Later      []string `json:"later,omitempty"`
	IsUnplaced bool     `json:"unplaced,omitempty"`
}

type storedEntry struct {
	Object  string            `json:"object"`
	Cluster string            `json:"cluster"`
	UID     types.UID         `json:"uid,omitempty"`
	Desired string            `json:"desired,omitempty"`
	Stored  string            `json:"stored,omitempty"`
	State   map[string]string `json:"state"`
}

func objectID(ref federate.Ref, resource schema.GroupVersionResource) string {
	return strings.Join([]string{ref.Group, resource.Version, resource.Resource, ref.Kind, ref.Namespace, ref.Name}, "/")
}

func parseObjectID(id string) (federate.Ref, schema.GroupVersionResource, error) {
	parts := strings.Split(id, "/")
	if len(parts) != 6 || slices.Contains(parts[1:4], "") || parts[5] == "" || slices.Contains(parts, "..") {
		return federate.Ref{}, schema.GroupVersionResource{}, fmt.Errorf("%q names no object", id)
	}
	return federate.Ref{Group: parts[0], Kind: parts[3], Namespace: parts[4], Name: parts[5]},
		schema.GroupVersionResource{Group: parts[0], Version: parts[1], Resource: parts[2]}, nil
}

// Encode returns the stored form of a state that is bound. Equal states give equal text.
func (s State) Encode() string {
	out := stored{
		Format: format, Clusters: append([]string{}, s.Clusters()...), Clearances: s.Clearances,
		Away: s.Away, Handovers: map[string]Handover{}, FirstNames: s.FirstNames,
		Revisions: s.Revisions, Newcomers: s.Newcomers, Impersonates: s.Impersonates,
	}
	out.encodeIDs(s.IDs)
	out.encodeRollouts(s.Rollouts)
	for ref, handover := range s.Handovers {
		out.Handovers[objectID(ref, s.Objects[ref].Resource)] = handover
	}
	groups := map[string]*storedGroup{}
	for ref, object := range s.Objects {
		group := object.encode(out.Clusters)
		key := fmt.Sprintf("%q %s %d %q %t", group.Placement, group.Phases, group.Shares, group.Later, group.IsUnplaced)
		groups[key] = cmp.Or(groups[key], &group)
		groups[key].Objects = append(groups[key].Objects, objectID(ref, object.Resource))
	}
	for _, group := range groups {
		slices.Sort(group.Objects)
		out.Groups = append(out.Groups, *group)
	}
	slices.SortFunc(out.Groups, func(a, b storedGroup) int { return cmp.Compare(a.Objects[0], b.Objects[0]) })
	for at, entry := range s.Entries {
		out.Entries = append(out.Entries, storedEntry{objectID(at.Ref, entry.Resource), at.Cluster, entry.UID, entry.DesiredHash, entry.StoredHash, entry.State})
	}
	slices.SortFunc(out.Entries, func(a, b storedEntry) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Cluster, b.Cluster))
	})
	return out.text()
}

// encode returns a group that has no objects yet.
func (o Object) encode(clusters []string) storedGroup {
	group := storedGroup{Placement: o.Placement, Later: o.Later, IsUnplaced: o.IsUnplaced}
	letters := make([]byte, len(clusters))
	for i, cluster := range clusters {
		letters[i] = byte(cmp.Or(o.Phases[cluster], absent))
		if o.Shares != nil {
			group.Shares = append(group.Shares, o.Shares[cluster])
		}
	}
	group.Phases = string(letters)
	return group
}

// Decode reads a stored state. Empty text is the state of a new bundle. Entries come
// without their owner and set.
func Decode(text string) (State, error) {
	if text == "" {
		return State{}, nil
	}
	var in stored
	if err := json.Unmarshal([]byte(text), &in); err != nil {
		return State{}, err
	}
	if err := in.unpack(); err != nil {
		return State{}, err
	}
	switch {
	case !slices.Contains([]int{0, secondFormat, format}, in.Format):
		return State{}, fmt.Errorf("it has format %d, which this release does not know", in.Format)
	case in.Clusters == nil:
		return State{}, errors.New("it has no list of clusters")
	case in.Format == 0:
		return State{unnamed: in.firstFormatPhases()}, nil
	}
	s := State{Objects: map[federate.Ref]Object{}, Clearances: in.Clearances, Entries: map[Copy]version.Entry{}, Away: in.Away, FirstNames: in.FirstNames}
	s.Revisions = in.Revisions
	s.Newcomers = in.Newcomers
	s.Impersonates = in.Impersonates
	if err := errors.Join(s.decodeHandovers(in.Handovers), s.decodeIDs(in), s.decodeRollouts(in)); err != nil {
		return State{}, err
	}
	for _, group := range in.Groups {
		objects, err := group.decode(in.Clusters)
		if err != nil {
			return State{}, err
		}
		maps.Copy(s.Objects, objects)
	}
	for _, entry := range in.Entries {
		ref, resource, err := parseObjectID(entry.Object)
		if err != nil {
			return State{}, err
		}
		s.Entries[Copy{ref, entry.Cluster}] = version.Entry{Resource: resource, UID: entry.UID, DesiredHash: entry.Desired, StoredHash: entry.Stored, State: entry.State}
	}
	if slices.ContainsFunc(s.Clearances, func(c Clearance) bool { return c.Count < 0 }) {
		return State{}, errors.New("it has a negative number of removals")
	}
	return s, nil
}

func (s *State) decodeHandovers(byID map[string]Handover) error {
	for id, handover := range byID {
		ref, _, err := parseObjectID(id)
		if err != nil {
			return err
		}
		if s.Handovers == nil {
			s.Handovers = map[federate.Ref]Handover{}
		}
		s.Handovers[ref] = handover
	}
	return nil
}

func (st stored) firstFormatPhases() map[string]Phase {
	phases := map[string]Phase{}
	for _, cluster := range st.Clusters {
		phases[cluster] = Placed
	}
	for _, cluster := range st.Found {
		phases[cluster] = Found
	}
	for _, cluster := range st.Leaving {
		phases[cluster] = Leaving
	}
	return phases
}

func (g storedGroup) decode(clusters []string) (map[federate.Ref]Object, error) {
	if len(g.Phases) != len(clusters) {
		return nil, fmt.Errorf("it has %d phases for %d clusters", len(g.Phases), len(clusters))
	}
	var shares map[string]int32
	if g.Shares != nil {
		if len(g.Shares) != len(clusters) {
			return nil, fmt.Errorf("it has %d shares for %d clusters", len(g.Shares), len(clusters))
		}
		shares = map[string]int32{}
	}
	phases := map[string]Phase{}
	for i, cluster := range clusters {
		switch phase := Phase(g.Phases[i]); phase {
		case absent:
		case Placed, Leaving, Held, Found:
			phases[cluster] = phase
			if shares != nil {
				shares[cluster] = g.Shares[i]
			}
		default:
			return nil, fmt.Errorf("it has the unknown phase %q", phase)
		}
	}
	objects := map[federate.Ref]Object{}
	for _, id := range g.Objects {
		ref, resource, err := parseObjectID(id)
		if err != nil {
			return nil, err
		}
		objects[ref] = Object{Resource: resource, Placement: g.Placement, Phases: phases, Shares: shares, Later: g.Later, IsUnplaced: g.IsUnplaced}
	}
	return objects, nil
}

// unknownID stands for the identity of a cluster that has not answered.
var unknownID = ID(strings.Repeat(".", idLength))

func (st *stored) encodeIDs(ids map[string]ID) {
	if len(ids) == 0 {
		return
	}
	var all strings.Builder
	for _, name := range st.Clusters {
		all.WriteString(string(cmp.Or(ids[name], unknownID)))
	}
	st.IDs = all.String()
}

func (s *State) decodeIDs(in stored) error {
	if in.IDs == "" {
		return nil
	}
	if len(in.IDs) != idLength*len(in.Clusters) {
		return fmt.Errorf("its identities are not those of %d clusters", len(in.Clusters))
	}
	s.IDs = make(map[string]ID, len(in.Clusters))
	for i, name := range in.Clusters {
		if id := ID(in.IDs[i*idLength:][:idLength]); id != unknownID {
			s.IDs[name] = id
		}
	}
	return nil
}

// encodeRollouts stores no soak that is under way, since a relapse would go unseen while the process is down.
func (st *stored) encodeRollouts(rollouts map[string]Rollout) {
	st.Soaked = map[string][]string{}
	st.Failed = map[string]storedFailures{}
	for name, rollout := range WithoutRunningSoaks(rollouts) {
		for _, soak := range rollout.Soaks {
			content := ""
			if soak.HasEnded {
				content = strconv.FormatUint(soak.Content, 16)
			}
			st.Soaked[name] = append(st.Soaked[name], content)
		}
		if len(rollout.Failed) > 0 {
			st.Failed[name] = storedFailures{rollout.Content, rollout.Failed}
		}
	}
}

func (s *State) decodeRollouts(in stored) error {
	for name, contents := range in.Soaked {
		var rollout Rollout
		for _, text := range contents {
			// What is garbled has to soak again.
			content, err := strconv.ParseUint(text, 16, 64)
			rollout.Soaks = append(rollout.Soaks, Soak{Content: content, HasEnded: err == nil})
		}
		s.Rollouts = with(s.Rollouts, name, rollout)
	}
	for name, failures := range in.Failed {
		for _, wave := range failures.Waves {
			if wave < 0 {
				return errors.New("it has a failure in a negative wave")
			}
		}
		rollout := s.Rollouts[name]
		rollout.Failed = failures.Waves
		rollout.Content = failures.Content
		s.Rollouts = with(s.Rollouts, name, rollout)
	}
	return nil
}
