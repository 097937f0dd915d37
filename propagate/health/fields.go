package health

import (
	"fmt"
	"slices"

	"github.com/fedsync/fedsync/internal/tree"
)

// This file says what the plain fields of a custom status mean.

// mainFields count whatever the conditions say.
var mainFields = []string{"phase", "state", "status", "health", "ready", "healthy", "failureReason", "failureMessage", "error", "errors", "errorMessage"}

var (
	// stateFields are the last words of the fields that name a state, as in currentPhase.
	stateFields = words{"phase", "state", "status", "health"}
	// flagFields have to be true.
	flagFields = []string{"ready", "healthy", "available", "readyToUse"}
	// errorFields have to be empty. So have failureFields, by which Cluster API reports what it will not retry.
	errorFields   = []string{"error", "errors", "errorMessage"}
	failureFields = []string{"failureReason", "failureMessage"}
)

// meaningOfField returns the zero Result for a field that says nothing about health.
func meaningOfField(path, key string, value any) Result {
	text, isText := value.(string)
	switch {
	case slices.Contains(flagFields, key) && value == false:
		return progressing("%s is false", path)
	case slices.Contains(flagFields, key) && value == true:
		return Result{Healthy, path + " is true"}
	case slices.Contains(failureFields, key) && text != "":
		return Result{Failed, fmt.Sprintf("%s is %q", path, text)}
	case slices.Contains(errorFields, key) && text != "":
		return progressing("%s is %q", path, text)
	case slices.Contains(errorFields, key) && isFilled(value):
		return progressing("%s is set", path)
	case isText && text != "" && wordsOf(key).endsIn(stateFields):
		return Result{meaningOfState(wordsOf(text)), fmt.Sprintf("%s is %q", path, text)}
	}
	return Result{}
}

// isFilled is false for a number, which counts the errors of the past.
func isFilled(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return !tree.IsEmpty(value)
	}
	return value == true
}

// meaningOfState takes a word that it does not know for a good one, since each operator has its own.
func meaningOfState(state words) Status {
	switch {
	case state.hasAny(negations) && state.areBad():
		return Healthy
	case state.areBusy():
		return Progressing
	case state.hasAny(failureWords):
		return Failed
	case state.hasAny(troubleWords), state.hasAny(negations):
		return Progressing
	}
	return Healthy
}
