package propagate

import (
	"context"

	"github.com/fedsync/fedsync/propagate/internal/member"
)

// WarningHandler passes a server's warnings about a write on to [Result.Warnings],
// and drops all others. Set it as the WarningHandlerWithContext of each cluster's
// rest.Config. Without it, client-go logs them.
type WarningHandler struct{}

// warningCode is the only one that API servers use.
const warningCode = 299

// HandleWarningHeaderWithContext implements rest.WarningHandlerWithContext.
func (WarningHandler) HandleWarningHeaderWithContext(ctx context.Context, code int, _, text string) {
	if code == warningCode && text != "" {
		member.Warn(ctx, text)
	}
}
