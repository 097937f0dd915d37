package inventory

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// lister turns entries into members, and keeps the client of each while its access is the same.
type lister struct {
	opts Options
	// last is nil before the first list.
	last    []fleet.Member
	clients map[string]connected
}

type connected struct {
	access access
	client dynamic.Interface
}

// next returns the members, and whether they differ from the last ones.
func (l *lister) next(entries []entry) (members []fleet.Member, isNews bool) {
	members, clients := []fleet.Member{}, map[string]connected{}
	isNews = l.last == nil
	for _, e := range entries {
		if _, isTaken := clients[e.name]; isTaken {
			l.opts.Logger.Info("Ignoring a cluster whose name an older one has", "cluster", e.name)
			continue
		}
		m := fleet.Member{Name: e.name, Labels: e.labels, Values: e.values, Namespaces: e.namespaces, Client: l.clients[e.name].client, Err: e.err}
		switch {
		case e.err != nil:
			m.Client = nil
		case m.Client == nil || !reflect.DeepEqual(e.access, l.clients[e.name].access):
			m.Client, m.Err = l.connect(e)
			isNews = isNews || m.Err == nil
		}
		members, clients[e.name] = append(members, m), connected{e.access, m.Client}
	}
	isNews = isNews || !slices.EqualFunc(members, l.last, func(a, b fleet.Member) bool {
		hasSameLimit := slices.Equal(a.Namespaces, b.Namespaces)
		return a.Name == b.Name && hasSameLimit && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Values, b.Values) && fmt.Sprint(a.Err) == fmt.Sprint(b.Err)
	})
	l.last, l.clients = slices.Clone(members), clients
	return members, isNews
}

func (l *lister) connect(e entry) (dynamic.Interface, error) {
	config, err := e.access.config(l.opts)
	if err != nil {
		return nil, err
	}
	if err := member.CheckAddress(config.Host); err != nil {
		return nil, err
	}
	// The Fleet bounds the requests in flight, and servers have their own fairness.
	config.QPS = -1
	// client-go would log warnings, which may quote a Secret's values.
	config.WarningHandlerWithContext = member.WarningHandler{}
	var client dynamic.Interface
	if l.opts.Connect != nil {
		client, err = l.opts.Connect(e.name, config)
	} else {
		client, err = propagate.NewClient(config)
	}
	if err != nil {
		return nil, err
	}
	return client, nil
}
