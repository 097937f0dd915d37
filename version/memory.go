package version

import (
	"context"
	"sync"
)

// Memory is a Tracker that lasts as long as the process. It never fails.
type Memory struct {
	mu      sync.RWMutex
	records map[Key]Record
}

var _ Tracker = (*Memory)(nil)

// NewMemory returns an empty Memory.
func NewMemory() *Memory { return &Memory{} }

// Get implements Tracker.
func (m *Memory) Get(_ context.Context, key Key) (Record, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.records[key].clone(), nil
}

// List implements Tracker.
func (m *Memory) List(_ context.Context, opts ListOptions) ([]Record, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var records []Record
	for _, record := range m.records {
		if opts.matches(record) {
			records = append(records, record.clone())
		}
	}
	sortRecords(records)
	return records, nil
}

// Update implements Tracker.
func (m *Memory) Update(_ context.Context, change Change) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	record := m.records[change.Key]
	if !record.apply(change) {
		delete(m.records, change.Key)
		return nil
	}
	if m.records == nil {
		m.records = map[Key]Record{}
	}
	m.records[change.Key] = record
	return nil
}

// Delete implements Tracker.
func (m *Memory) Delete(_ context.Context, key Key) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.records, key)
	return nil
}
