// Package pick chooses some of a list of clusters. It is pure.
//
// The best choice is the one that is spread most evenly over the first label, then
// over the second, and so on. After that it keeps the most clusters that hold a copy,
// and of those the ones that have held it longest.
// What is still open goes by a hash of the object and the cluster (rendezvous hashing).
package pick

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// mostYouth keeps sums of ranks from overflowing.
const mostYouth = 1 << 10

// Candidate is a cluster that may be chosen.
type Candidate struct {
	Name   string
	Labels map[string]string
	// Holds is set if it has a copy.
	Holds bool
	// Youth orders those that have one. The lowest has had it longest.
	Youth int
}

// option is a candidate during one choice.
type option struct {
	name string
	// domains has the cluster's domain for each label, and for at least two.
	domains []*domain
	// isNew is 1 if the cluster has no copy, and rank is its hash. Lower is better.
	isNew, rank int64
	isChosen    bool
}

// domain is the clusters that have one value of one label.
type domain struct {
	chosen int64
	// cost and via describe the cheapest path to the domain, during addOne.
	cost      *cost
	via       *option
	isSeconds bool
}

// Choose returns the names of count candidates, or of all if there are no more.
// The seed is a stored format, in that the same one must give the same choice in every release.
func Choose(seed string, count int, spreadBy []string, candidates []Candidate) (names []string) {
	options, domains := prepare(seed, spreadBy, candidates)
	for i := range min(count, len(options)) {
		if len(spreadBy) == 0 || count >= len(options) {
			options[i].setChosen(true)
		} else {
			addOne(options, domains)
		}
	}
	for isBetter := len(spreadBy) > exactLabels; isBetter; {
		isBetter = swapOne(options)
	}
	for _, o := range options {
		if o.isChosen {
			names = append(names, o.name)
		}
	}
	slices.Sort(names)
	return names
}

// prepare returns the options, the preferred ones first, and the domains of the first two labels.
func prepare(seed string, spreadBy []string, candidates []Candidate) (options []*option, domains []*domain) {
	type key struct {
		label int
		value string
	}
	byKey := map[key]*domain{}
	for _, c := range candidates {
		hash := sha256.Sum256([]byte("pick\x00" + seed + "\x00" + c.Name))
		// 40 bits, so that sums of ranks cannot overflow.
		o := &option{name: c.Name, isNew: 1, rank: int64(binary.BigEndian.Uint64(hash[:]) >> 24)}
		if c.Holds {
			o.isNew = 0
			o.rank += int64(min(c.Youth, mostYouth)) << 40
		}
		for label := range max(len(spreadBy), exactLabels) {
			at := key{label: label}
			if label < len(spreadBy) {
				at.value = c.Labels[spreadBy[label]]
			}
			if byKey[at] == nil {
				byKey[at] = &domain{isSeconds: label == 1}
				if label < exactLabels {
					domains = append(domains, byKey[at])
				}
			}
			o.domains = append(o.domains, byKey[at])
		}
		options = append(options, o)
	}
	slices.SortFunc(options, func(a, b *option) int {
		return cmp.Or(cmp.Compare(a.isNew, b.isNew), cmp.Compare(a.rank, b.rank), cmp.Compare(a.name, b.name))
	})
	return options, domains
}

func (o *option) setChosen(isChosen bool) {
	o.isChosen = isChosen
	for _, d := range o.domains {
		if isChosen {
			d.chosen++
		} else {
			d.chosen--
		}
	}
}

// Present is what a schedule should know of the clusters.
type Present struct {
	// Holders are the clusters that have a copy.
	Holders []string
	// Youth orders the holders. Where not all can stay, those with the lowest do.
	Youth map[string]int
	// Caps has the replicas that some clusters have, and cannot add to now. They get more only if no other has room.
	Caps map[string]int32
	// Limits has the most replicas that some clusters can run. Only a split that rebalances heeds it.
	Limits map[string]int32
	// FirstNames has the first name of each cluster that was renamed. Ties in a split go by that, so a rename moves no replica.
	FirstNames map[string]string
}
