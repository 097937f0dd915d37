package health

import (
	"slices"
	"strings"
	"unicode"
)

// words are the parts of a name or a value, in lower case.
type words []string

// wordsOf splits NotReady, HEALTH_ERR, in-progress and "Setting up" alike.
func wordsOf(text string) words {
	var spaced strings.Builder
	var previous rune
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func (w words) hasAny(of words) bool {
	return slices.ContainsFunc(w, func(word string) bool { return slices.Contains(of, word) })
}

func (w words) endsIn(one words) bool { return len(w) > 0 && slices.Contains(one, w[len(w)-1]) }

// The vocabulary of operators.
var (
	// goodWords name a state that an object should reach.
	goodWords = words{
		"ready", "available", "healthy", "synced", "synchronized", "reconciled", "accepted", "programmed", "admitted", "valid", "resolved",
		"installed", "deployed", "applied", "configured", "initialized", "provisioned", "provided", "established",
		"succeeded", "success", "successful", "complete", "completed",
	}
	// failureWords say that the operator has given up, and troubleWords that it may yet get over it.
	failureWords = words{"failed", "failure", "stalled", "invalid", "rejected", "aborted", "degraded"}
	troubleWords = words{
		"error", "errors", "errored", "err", "warn", "unhealthy", "unavailable", "unready", "unreachable", "unschedulable",
		"unrecoverable", "terminal", "conflicted", "blocked", "crashed", "lost", "back", "backoff", "red", "yellow",
	}
	// busyWords say that the work is not done. So does any word in -ing that is not among the steadyWords.
	busyWords   = words{"progress", "new", "queued", "submitted", "paused", "suspended", "unknown"}
	steadyWords = words{
		"running", "serving", "working", "operating", "passing", "existing",
		"listening", "watching", "monitoring", "replicating", "streaming", "leading", "following",
	}
	// endWords say that a piece of work has ended well, whatever became of its parts.
	endWords  = words{"succeeded", "successful", "completed"}
	negations = words{"no", "not"}
)

func (w words) areBad() bool { return w.hasAny(failureWords) || w.hasAny(troubleWords) }

// areBusy goes by the first word in a phrase, since a later one in -ing is likely a noun.
func (w words) areBusy() bool {
	if len(w) == 0 {
		return false
	}
	isOngoing := strings.HasSuffix(w[0], "ing") && !slices.Contains(steadyWords, w[0])
	return isOngoing || w.hasAny(busyWords)
}
