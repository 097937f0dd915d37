package engine

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
)

// confirmRemovals carries out the confirmation on the system namespace. It removes
// one that is used up, lest it cover the next accident.
func (e *Engine) confirmRemovals(ctx context.Context) error {
	system := e.store.SystemNamespace()
	if system == nil || system.GetAnnotations()[e.opts.Confirmation] == "" {
		return nil
	}
	isUsedUp := true
	for _, cluster := range annotation.Names(system.GetAnnotations()[e.opts.Confirmation]) {
		isUsedUp = e.fleet.ConfirmRemovals(cluster) && isUsedUp
	}
	if !isUsedUp {
		return queue.ErrAgain
	}
	return e.store.ClearAnnotation(ctx, system, e.opts.Confirmation)
}

// confirmationAdvice has no count, which would rewrite every held status whenever it changed.
func (e *Engine) confirmationAdvice(cluster string) string {
	return fmt.Sprintf("; mend the cause, or confirm with: kubectl annotate --overwrite namespace %s %s",
		e.opts.Hub.Namespace, shellQuote(e.opts.Confirmation+"="+cluster))
}

var shellSafe = regexp.MustCompile(`^[\w./=:@-]+$`)

func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
