package command

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

// rolloutFlags say how apply goes through the clusters.
type rolloutFlags struct {
	waves           wavesValue
	allowEmptyWaves bool
	pacing          federate.Pacing
	wait            time.Duration
	rollback, retry bool
}

func (f *rolloutFlags) bindRollout(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&f.waves, "wave", "clusters that must be healthy before the next wave starts; repeatable, and the rest go last")
	flags.BoolVar(&f.allowEmptyWaves, "allow-empty-waves", false, "start a rollout although its first wave has no cluster")
	flags.DurationVar(&f.wait, "wait", 0, "how long to wait for each cluster's copies to become healthy")
	flags.Var(amountValue{&f.pacing.MaxInFlight}, "max-in-flight", "how many clusters of a wave may be changed and not yet healthy (default all)")
	flags.DurationVar(&f.pacing.Soak, "soak", 0, "how long a wave must stay healthy before the next starts")
	flags.Var(amountValue{&f.pacing.MaxFailures}, "max-failures", "how many failed or unreachable clusters to pass over, in each wave but the first")
	flags.IntVar(&f.pacing.StopAfterWave, "stop-after-wave", 0, "go no further than wave `N`, counted from 1")
	flags.BoolVar(&f.rollback, "rollback", false, "with --wait: if the rollout fails, restore what it has updated, and remove what it has created")
	flags.BoolVar(&f.retry, "retry", false, "try a revision although the set's history says that it was rolled back")
}

func (f *rolloutFlags) checkRollout(cmd *cobra.Command, hasHub bool) error {
	// A zero reads like "go nowhere", and would mean "go everywhere".
	switch changed := cmd.Flags().Changed; {
	case f.wait < 0:
		return errors.New("--wait must not be negative")
	case f.pacing.Soak < 0:
		return errors.New("--soak must not be negative")
	case changed("max-in-flight") && f.pacing.MaxInFlight.IntVal == 0 && strings.Trim(f.pacing.MaxInFlight.StrVal, "0%") == "":
		return errors.New("--max-in-flight must be at least 1, or 1%")
	case changed("stop-after-wave") && f.pacing.StopAfterWave < 1:
		return errors.New("--stop-after-wave counts from 1")
	case f.rollback && f.wait == 0:
		return errors.New("--rollback needs --wait, in which the rollout can fail")
	case f.pacing.Soak > 0 && f.wait == 0 && !hasHub:
		return errors.New("--soak needs --wait, or else --hub, where the next run finds when the soak began")
	}
	return nil
}

// amountValue is a number or a percentage of clusters.
type amountValue struct{ amount *intstr.IntOrString }

func (v amountValue) String() string { return v.amount.String() }
func (amountValue) Type() string     { return "N|N%" }

func (v amountValue) Set(value string) error {
	digits, isPercentage := strings.CutSuffix(value, "%")
	n, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || isPercentage && n > 100 {
		return errors.New("want a whole number, or a percentage up to 100%")
	}
	*v.amount = intstr.Parse(value)
	return nil
}

// rolloutShortfall says why a rollout has left copies waiting. One that has stopped where it was told to is no failure.
func (f *rolloutFlags) rolloutShortfall(report propagate.Report, has func(propagate.Reason) bool) error {
	some := func(matches func(propagate.Progress) bool) bool { return slices.ContainsFunc(report.Rollouts, matches) }
	isHeld := some(func(p propagate.Progress) bool { return p.WaitsFor != "" && !p.Stopped })
	hasFailures := some(func(p propagate.Progress) bool { return p.Failed > 0 && p.WaitsFor != "" })
	var errs []error
	if f.rollback && hasFailures {
		errs = append(errs, errors.New("nothing was rolled back: unless --history has a stable revision, --rollback undoes only what the same run has written, and not after an interrupt"))
	}
	if has(propagate.ReasonWaveWaiting) && (isHeld || !some(func(p propagate.Progress) bool { return p.Stopped })) {
		advice := "later waves are held: run this again once the earlier ones are healthy, or allow time with --wait"
		switch {
		case hasFailures:
			advice = "later waves are held by a failure: mend it, or after the first wave pass it over with --max-failures"
		case some(func(p propagate.Progress) bool { return !p.Until.IsZero() }):
			advice = "later waves are held by a soak: allow time with --wait, or keep records with --hub and run this again afterwards"
		case f.wait > 0:
			advice = "later waves are held: the rows above say what for"
		}
		if len(report.Warnings) > 0 {
			advice += "; if the first wave is meant to have no cluster, add --allow-empty-waves"
		}
		if !some(func(p propagate.Progress) bool { return p.Waves > p.Wave }) {
			advice = strings.Replace(advice, "later waves", "further clusters", 1)
		}
		errs = append(errs, errors.New(advice))
	}
	if has(propagate.ReasonReplicasWaiting) {
		errs = append(errs, errors.New("some clusters keep replicas until others have theirs ready: run this again then, or allow time with --wait"))
	}
	if has(propagate.ReasonDependencyWaiting) {
		errs = append(errs, errors.New("some objects wait for others: run this again once those are healthy, or allow time with --wait"))
	}
	return errors.Join(errs...)
}
