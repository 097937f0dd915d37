package state

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// ID tells a cluster from all others, whatever its name is. It is a stored format.
type ID string

const idLength = 8

// IDOf returns the identity of the cluster whose kube-system Namespace has this UID. It is empty if that is.
func IDOf(uid types.UID) ID {
	if uid == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(uid))
	return ID(base64.RawURLEncoding.EncodeToString(sum[:])[:idLength])
}

// Renames has the new name of each cluster, by its old one.
type Renames map[string]string

// FindRenames compares the state with the members. A member has an empty ID until it has
// answered, and so keeps its name. One that has dropped out of the list is not among them.
func (s State) FindRenames(members map[string]ID) Renames {
	formerNames := map[ID]string{}
	for name, id := range s.IDs {
		now, isMember := members[name]
		leadsElsewhere := now != "" && now != id
		if !isMember || leadsElsewhere {
			formerNames[id] = name
		}
	}
	if len(formerNames) == 0 {
		return nil
	}
	renames := Renames{}
	for name, id := range members {
		if former, isFound := formerNames[id]; isFound && s.IDs[name] != id {
			renames[former] = name
		}
	}
	return renames
}

// OtherNameOf returns the name under which the state has a member's cluster, unless that is the member's own or there is none.
func (s State) OtherNameOf(member string, id ID) string {
	if id == "" || s.IDs[member] == "" || s.IDs[member] == id {
		return ""
	}
	for name, listed := range s.IDs {
		if listed == id {
			return name
		}
	}
	return ""
}

// Of returns a cluster's present name.
func (r Renames) Of(name string) string { return cmp.Or(r[name], name) }

func (r Renames) ofAll(names []string) (renamed []string) {
	for _, name := range names {
		renamed = append(renamed, r.Of(name))
	}
	return renamed
}

// withDisplaced gives a cluster whose name another has taken that other's old name.
func (r Renames) withDisplaced() Renames {
	all := maps.Clone(r)
	taken := slices.Collect(maps.Values(r))
	for former, name := range r {
		if r[name] == "" && !slices.Contains(taken, former) {
			all[name] = former
		}
	}
	return all
}

// rekey returns a map under the present names. A renamed cluster wins over the one that had its name.
func rekey[V any](byName map[string]V, renames Renames) map[string]V {
	if byName == nil {
		return nil
	}
	next := maps.Clone(byName)
	for former := range renames {
		delete(next, former)
	}
	for former, name := range renames {
		if value, has := byName[former]; has {
			next[name] = value
		}
	}
	return next
}

// RenameCopies returns a map of copies under their clusters' present names.
func RenameCopies[V any](byCopy map[Copy]V, renames Renames) map[Copy]V {
	next := make(map[Copy]V, len(byCopy))
	for at, value := range byCopy {
		name, isRenamed := renames[at.Cluster]
		if isRenamed {
			next[Copy{at.Ref, name}] = value
		} else if _, isTaken := next[at]; !isTaken {
			next[at] = value
		}
	}
	return next
}

// RenameRollouts returns rollouts whose failures are under their clusters' present names.
func RenameRollouts(rollouts map[string]Rollout, renames Renames) map[string]Rollout {
	if len(renames) == 0 {
		return rollouts
	}
	next := make(map[string]Rollout, len(rollouts))
	for name, rollout := range rollouts {
		rollout.Failed = rekey(rollout.Failed, renames.withDisplaced())
		next[name] = rollout
	}
	return next
}

// Rename returns the state in which each cluster has all that it had under its old name.
func (s State) Rename(renames Renames) State {
	if len(renames) == 0 {
		return s
	}
	next := s
	next.Objects = make(map[federate.Ref]Object, len(s.Objects))
	for ref, object := range s.Objects {
		object.Phases = rekey(object.Phases, renames)
		object.Shares = rekey(object.Shares, renames)
		object.Later = renames.ofAll(object.Later)
		next.Objects[ref] = object
	}
	next.Handovers = make(map[federate.Ref]Handover, len(s.Handovers))
	for ref, h := range s.Handovers {
		next.Handovers[ref] = Handover{
			StandIns: renames.ofAll(h.StandIns),
			Replicas: rekey(h.Replicas, renames),
			Home:     rekey(h.Home, renames),
			Limits:   rekey(h.Limits, renames),
		}
	}
	next.Entries = RenameCopies[version.Entry](s.Entries, renames)
	next.Rollouts = RenameRollouts(s.Rollouts, renames)
	next.Away = renames.ofAll(s.Away)
	next.IDs = rekey(s.IDs, renames)
	next.FirstNames = map[string]string{}
	maps.Copy(next.FirstNames, rekey(s.FirstNames, renames))
	for former, name := range renames {
		next.FirstNames[name] = cmp.Or(s.FirstNames[former], former)
	}
	return next
}

// identify gives each listed cluster its present identity, and forgets those of all others.
func (s *State) identify(members map[string]ID) {
	listed := s.Clusters()
	ids := make(map[string]ID, len(listed))
	firstNames := map[string]string{}
	holders := make(map[ID]string, len(s.IDs))
	for name, id := range s.IDs {
		holders[id] = name
	}
	for _, name := range listed {
		id := s.IDs[name]
		// An address that leads to another listed cluster is a mistake, and no new identity.
		if now := members[name]; now != "" && holders[now] == "" {
			id = now
		}
		if id != "" {
			ids[name] = id
		}
		if first := s.FirstNames[name]; first != "" && first != name {
			firstNames[name] = first
		}
	}
	s.IDs = ids
	s.FirstNames = nil
	if len(firstNames) > 0 {
		s.FirstNames = firstNames
	}
}
