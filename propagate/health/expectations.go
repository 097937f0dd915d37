package health

import "strings"

// This file says what the conditions of a custom status mean.

// expectation is what a type of condition should say.
type expectation int

const (
	noExpectation expectation = iota
	shouldHold
	// shouldEnd holds while the work goes on.
	shouldEnd
	meansTrouble
	meansFailure
)

// wellKnown has the conditions that count even beside Ready. Any other is read by its words.
var wellKnown = map[string]expectation{
	"Ready": shouldHold, "Available": shouldHold, "Healthy": shouldHold, "Synced": shouldHold, "Reconciled": shouldHold,
	"Accepted": shouldHold, "Programmed": shouldHold, "ResolvedRefs": shouldHold, "Admitted": shouldHold,
	"Valid": shouldHold, "Succeeded": shouldHold,

	"Progressing": shouldEnd, "Reconciling": shouldEnd, "Updating": shouldEnd, "Upgrading": shouldEnd,
	"Pending": shouldEnd, "Waiting": shouldEnd, "Paused": shouldEnd, "Suspended": shouldEnd,

	"Error": meansTrouble, "HasErrors": meansTrouble, "Unhealthy": meansTrouble, "Conflicted": meansTrouble, "PartiallyInvalid": meansTrouble,

	"Stalled": meansFailure, "Failed": meansFailure, "Failure": meansFailure, "Degraded": meansFailure,
	"Invalid": meansFailure, "InvalidSpec": meansFailure, "Rejected": meansFailure,
}

func (c condition) isWellKnown() bool { return wellKnown[c.name()] != noExpectation }

func (c condition) expectation() expectation {
	if c.isWellKnown() {
		return wellKnown[c.name()]
	}
	name := wordsOf(c.name())
	isNegated := name.hasAny(negations)
	switch {
	case c["severity"] == "Info":
		// That is how Knative marks a condition that has no part in readiness.
		return noExpectation
	case name.areBad() && !isNegated, name.endsIn(goodWords) && isNegated:
		return meansTrouble
	case name.endsIn(goodWords), strings.HasSuffix(c.name(), "UpToDate"):
		return shouldHold
	case name.endsIn(words{"progress", "progressing"}):
		return shouldEnd
	}
	return noExpectation
}

// meaning returns "" for a custom kind's condition that says nothing about health.
func (c condition) meaning() Status {
	switch expected := c.expectation(); {
	case c.status() == "" && expected >= meansTrouble:
		// Some operators list a condition only while it holds.
		return Progressing
	case c.status() == "", expected == noExpectation:
		return ""
	case expected == shouldHold && c.isTrue():
		return Healthy
	case expected == shouldHold:
		return Progressing
	case c.reason() == "ProgressDeadlineExceeded":
		return Failed
	case !c.isTrue(), expected == shouldEnd && c.tellsOfSuccess():
		return ""
	case expected == meansFailure:
		return Failed
	}
	return Progressing
}

// tellsOfSuccess is true for a Progressing that stays set after the work is done, as a Deployment's does.
func (c condition) tellsOfSuccess() bool {
	reason := wordsOf(c.reason())
	isGood := reason.endsIn(goodWords) && !reason.hasAny(negations) && !reason.areBusy()
	return isGood || c.reason() == "NewReplicaSetAvailable"
}

// saysTrying reports whether the operator is still at work.
func (c condition) saysTrying() bool {
	isAtRest := c.name() == "Paused" || c.name() == "Suspended"
	return c.expectation() == shouldEnd && !isAtRest && c.meaning() == Progressing
}
