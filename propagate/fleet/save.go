package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/holding"
)

const saveTimeout = 30 * time.Second

// save stores a state with the user's function. The caller holds b.saving.
func (f *Fleet) save(ctx context.Context, b *bundle, state holding.State) error {
	f.mu.Lock()
	isWanted := f.bundles[b.key] == b && !b.input.Deleting
	f.mu.Unlock()
	if !isWanted {
		return fmt.Errorf("bundle %q has been deleted or forgotten", b.key)
	}
	text := state.Encode()
	var err error
	if f.opts.Save != nil {
		bounded, cancel := context.WithTimeout(ctx, saveTimeout)
		defer cancel()
		err = f.opts.Save(bounded, b.key, text)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	b.mustSave = err != nil
	if err != nil {
		b.saveErr = fmt.Errorf("saving the state: %w", err)
		f.statusChanged(b)
		return b.saveErr
	}
	b.saved, b.stored = text, text
	return nil
}
