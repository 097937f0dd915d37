package fleet

import (
	"net/http"
	"slices"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// RoundTripFunc is an http.RoundTripper.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Intercept returns the same server, with every request passing through hook.
func (s *Server) Intercept(hook func(req *http.Request, next http.RoundTripper) (*http.Response, error)) *Server {
	config := rest.CopyConfig(s.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return RoundTripFunc(func(req *http.Request) (*http.Response, error) { return hook(req, next) })
	})
	return &Server{Name: s.Name, Config: config, Client: dynamic.NewForConfigOrDie(config)}
}

// Traffic counts requests at the transport.
type Traffic struct {
	mu       sync.Mutex
	requests int
	writes   []string
}

// Watch returns the same server, with its requests counted in t.
func (t *Traffic) Watch(s *Server) *Server {
	return s.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		t.mu.Lock()
		t.requests++
		if req.Method != http.MethodGet && !req.URL.Query().Has("dryRun") {
			t.writes = append(t.writes, s.Name+" "+req.Method+" "+req.URL.Path)
		}
		t.mu.Unlock()
		return next.RoundTrip(req)
	})
}

// Take returns the number of requests since the last call, and the writes among
// them as sorted "server METHOD path" lines. Dry runs are not writes.
func (t *Traffic) Take() (requests int, writes []string) {
	requests, writes = t.TakeInOrder()
	slices.Sort(writes)
	return requests, writes
}

// TakeInOrder is Take with the writes in the order in which they were sent.
func (t *Traffic) TakeInOrder() (requests int, writes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	requests, writes = t.requests, t.writes
	t.requests, t.writes = 0, nil
	return requests, writes
}
