package version

import (
	"context"
	"sync"
)

// MemoryHistory is a History that lasts as long as the process.
type MemoryHistory struct {
	keep   int
	mu     sync.Mutex
	byName map[string]timeline[string]
}

var _ History = (*MemoryHistory)(nil)

// NewMemoryHistory returns an empty MemoryHistory.
func NewMemoryHistory(opts HistoryOptions) (*MemoryHistory, error) {
	keep, err := opts.keep()
	if err != nil {
		return nil, err
	}
	return &MemoryHistory{keep: keep, byName: map[string]timeline[string]{}}, nil
}

// List implements History.
func (h *MemoryHistory) List(_ context.Context, name string) ([]Revision, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byName[name].revisions(), nil
}

// Read implements History.
func (h *MemoryHistory) Read(_ context.Context, name string, number int64) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	entry, err := h.byName[name].find(number)
	if err != nil {
		return nil, err
	}
	return decompress([]byte(entry.Content))
}

// Add implements History.
func (h *MemoryHistory) Add(_ context.Context, name string, revision Revision, content []byte) (Revision, error) {
	if err := checkContent(content); err != nil {
		return Revision{}, err
	}
	compressed := string(compress(content))
	h.mu.Lock()
	defer h.mu.Unlock()
	entries := h.byName[name]
	revision, _ = entries.add(revision, compressed, h.keep)
	h.byName[name] = entries
	return revision, nil
}

// SetOutcome implements History.
func (h *MemoryHistory) SetOutcome(_ context.Context, name string, number int64, outcome Outcome, message string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.byName[name].setOutcome(number, outcome, message)
}

// Delete implements History.
func (h *MemoryHistory) Delete(_ context.Context, name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.byName, name)
	return nil
}
