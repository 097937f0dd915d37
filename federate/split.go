package federate

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/fedsync/fedsync/internal/pick"
)

// anyCluster keys the Share of clusters that have none of their own.
const anyCluster = "*"

// Split divides replicas among clusters.
type Split struct {
	Total int32
	// Clusters holds shares by cluster name, and under "*" the share of every
	// other cluster. An empty map gives each cluster a weight of 1.
	Clusters map[string]Share
	// Rebalance lets a fleet with failover move the replicas that a cluster cannot run.
	// [Resource.Federated] always writes it as set.
	Rebalance bool
}

// Share is one cluster's claim on a Split.
type Share struct {
	// Min is given out first, until the total runs out.
	Min int32 `json:"minReplicas,omitempty"`
	// Max, if not nil, is never exceeded.
	Max *int32 `json:"maxReplicas,omitempty"`
	// Weight divides what the minimums leave. Clusters of weight 0 share only
	// what no other cluster has room for.
	Weight int32 `json:"weight,omitempty"`
}

// Divide returns the replicas of each of clusters that has a share. They add up
// to the total unless the maximums are too low. The order of clusters does not
// matter, and raising the total takes a replica from none of them.
//
// The seed breaks ties. Give each object its own, such as its name, so that the
// remainders of many objects spread evenly.
func (s Split) Divide(seed string, clusters []string) map[string]int32 {
	return s.divide(seed, clusters, pick.Present{})
}

func (s Split) divide(seed string, clusters []string, opts pick.Present) map[string]int32 {
	var claims []*claim
	for _, name := range slices.Compact(slices.Sorted(slices.Values(clusters))) {
		if share, ok := s.share(name); ok {
			if limit, isLimited := opts.Limits[name]; isLimited && s.Rebalance {
				share = share.atMost(limit)
			}
			hash := sha256.Sum256([]byte(seed + "\x00" + cmp.Or(opts.FirstNames[name], name)))
			claims = append(claims, &claim{name: name, share: share, rank: binary.BigEndian.Uint64(hash[:])})
		}
	}
	uncapped := make([]Share, len(claims))
	for i, c := range claims {
		uncapped[i] = c.share
		if limit, isCapped := opts.Caps[c.name]; isCapped {
			c.share = c.share.atMost(limit)
		}
	}
	left := natural(s.Total)
	left = apportion(left, claims, func(c *claim) (uint64, uint64) { return 1, min(natural(c.share.Min), c.room()) })
	left = apportionByWeight(left, claims)
	if len(opts.Caps) > 0 {
		for i, c := range claims {
			c.share = uncapped[i]
		}
		apportionByWeight(left, claims)
	}
	replicas := make(map[string]int32, len(claims))
	for _, c := range claims {
		replicas[c.name] = int32(c.granted)
	}
	return replicas
}

// apportionByWeight returns what no claim has room for.
func apportionByWeight(total uint64, claims []*claim) uint64 {
	left := apportion(total, claims, func(c *claim) (uint64, uint64) { return natural(c.share.Weight), c.room() })
	return apportion(left, claims, func(c *claim) (uint64, uint64) { return 1, c.room() })
}

func (s Share) atMost(limit int32) Share {
	if s.Max == nil || limit < *s.Max {
		s.Max = &limit
	}
	return s
}

func (s Split) share(cluster string) (Share, bool) {
	if len(s.Clusters) == 0 {
		return Share{Weight: 1}, true
	}
	share, ok := s.Clusters[cluster]
	if !ok {
		share, ok = s.Clusters[anyCluster]
	}
	return share, ok
}

type claim struct {
	name    string
	share   Share
	rank    uint64
	granted uint64
}

func (c *claim) room() uint64 {
	if c.share.Max == nil {
		return math.MaxInt32 - c.granted
	}
	return natural(*c.share.Max) - c.granted
}

func natural(n int32) uint64 { return uint64(max(n, 0)) }

// bid is a claim's part in one round of apportion.
type bid struct {
	*claim
	weight, limit, won uint64
}

// apportion grants up to total replicas by Webster's method, and returns what is
// left. A bid's k-th replica is due at time (2k-1)/weight, and the earliest are
// granted, so a larger total never takes a replica away. A binary search over that
// time keeps the cost independent of the total.
func apportion(total uint64, claims []*claim, terms func(*claim) (weight, limit uint64)) uint64 {
	var bids []bid
	var heaviest uint64
	for _, c := range claims {
		if weight, limit := terms(c); weight > 0 && limit > 0 {
			bids = append(bids, bid{claim: c, weight: weight, limit: limit})
			heaviest = max(heaviest, weight)
		}
	}
	// One tick is 1/heaviest, in which no bid wins more than one replica.
	winBy := func(ticks uint64) (sum uint64) {
		for i := range bids {
			high, low := bits.Mul64(ticks, bids[i].weight)
			scaled, _ := bits.Div64(high, low, heaviest)
			bids[i].won = min((scaled+1)/2, bids[i].limit)
			sum += bids[i].won
		}
		return sum
	}
	var ticks uint64
	for step := uint64(1) << 62; step > 0; step >>= 1 {
		if winBy(ticks+step) <= total {
			ticks += step
		}
	}
	total -= winBy(ticks)
	slices.SortFunc(bids, func(a, b bid) int {
		return cmp.Or(cmp.Compare((2*a.won+1)*b.weight, (2*b.won+1)*a.weight), cmp.Compare(a.rank, b.rank), strings.Compare(a.name, b.name))
	})
	for _, b := range bids {
		if total > 0 && b.won < b.limit {
			b.won++
			total--
		}
		b.granted += b.won
	}
	return total
}

// setSplit checks split and gives the resource a copy of it.
func (r *Resource) setSplit(split Split) error {
	if split.Total < 0 {
		return errors.New("the total of a replica split must not be negative")
	}
	split.Clusters = maps.Clone(split.Clusters)
	for _, name := range slices.Sorted(maps.Keys(split.Clusters)) {
		share := split.Clusters[name]
		if share.Min < 0 || share.Weight < 0 || share.Max != nil && *share.Max < share.Min {
			return fmt.Errorf("the share of cluster %q needs a weight of 0 or more, and 0 <= minimum <= maximum", name)
		}
		if share.Max != nil {
			limit := *share.Max
			share.Max = &limit
			split.Clusters[name] = share
		}
	}
	r.spec.Split = &split
	return nil
}
