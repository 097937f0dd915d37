package fleet

import (
	"context"
	"net"
	"net/url"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Relay is a TCP relay on loopback in front of a server, which a test can
// freeze or cut.
type Relay struct {
	// Server is the same server, reached through the relay.
	*Server

	listener net.Listener
	target   string
	workers  sync.WaitGroup

	mu     sync.Mutex
	thawed *sync.Cond
	frozen bool
	down   bool
	conns  map[net.Conn]struct{}
}

// NewRelay starts a relay to s.
func NewRelay(s *Server) (*Relay, error) {
	target, err := url.Parse(s.Config.Host)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(s.Config)
	config.Host = "https://" + listener.Addr().String()
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	r := &Relay{
		Server:   &Server{Name: s.Name, Config: config, Client: client},
		listener: listener,
		target:   target.Host,
		conns:    map[net.Conn]struct{}{},
	}
	r.thawed = sync.NewCond(&r.mu)
	r.workers.Go(r.accept)
	return r, nil
}

// Freeze makes the server accept connections and never answer.
func (r *Relay) Freeze() { r.setState(true, false) }

// Cut closes every connection, and each new one at once.
func (r *Relay) Cut() { r.setState(false, true) }

// Restore ends a Freeze or a Cut.
func (r *Relay) Restore() { r.setState(false, false) }

// Close stops the relay and waits for its goroutines.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.Cut()
	r.workers.Wait()
}

func (r *Relay) setState(frozen, down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frozen, r.down = frozen, down
	if down {
		for conn := range r.conns {
			_ = conn.Close()
		}
	}
	r.thawed.Broadcast()
}

func (r *Relay) accept() {
	for {
		client, err := r.listener.Accept()
		if err != nil {
			return
		}
		server, err := new(net.Dialer).DialContext(context.Background(), "tcp", r.target)
		if err != nil {
			_ = client.Close()
			continue
		}
		r.workers.Go(func() { r.pump(server, client) })
		r.workers.Go(func() { r.pump(client, server) })
	}
}

func (r *Relay) pump(to, from net.Conn) {
	r.mu.Lock()
	r.conns[from] = struct{}{}
	r.mu.Unlock()
	buffer := make([]byte, 32<<10)
	for r.passable() {
		n, err := from.Read(buffer)
		if err != nil || !r.passable() {
			break
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			break
		}
	}
	_, _ = to.Close(), from.Close()
	r.mu.Lock()
	delete(r.conns, from)
	r.mu.Unlock()
}

// passable waits out a freeze, and reports whether bytes may pass.
func (r *Relay) passable() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.frozen {
		r.thawed.Wait()
	}
	return !r.down
}
