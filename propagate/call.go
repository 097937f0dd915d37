package propagate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/drive"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/step"
)

// request is a Sync, a Plan or a Delete.
type request struct {
	SyncOptions
	mode     step.Mode
	deleting bool
	deletion metav1.DeleteOptions
}

func (r request) check() error {
	switch {
	case r.Prune && r.Set == "":
		return errors.New("pruning needs a set")
	case r.MaxRemovals != nil && *r.MaxRemovals < 0, r.Wait < 0, r.FinalizerWait < 0:
		return errors.New("the removal limit and the waits must not be negative")
	case slices.Contains(r.Waves, nil):
		return errors.New("a wave's selector is nil")
	}
	return errors.Join(checkLabelValue("set", r.Set), drive.CheckTypes(r.PruneTypes))
}

func checkResources(resources []*federate.Resource) error {
	seen := make(sets.Set[federate.Ref], len(resources))
	for i, resource := range resources {
		if resource == nil || resource.Ref().Name == "" {
			return fmt.Errorf("resource %d does not come from federate.Load or federate.New", i)
		}
		if seen.Has(resource.Ref()) {
			return fmt.Errorf("%s is in the input twice", resource.Ref())
		}
		seen.Insert(resource.Ref())
	}
	return nil
}

func (d *Dispatcher) dispatch(ctx context.Context, resources []*federate.Resource, req request) (Report, error) {
	if err := errors.Join(req.check(), checkResources(resources)); err != nil {
		return Report{incomplete: true}, err
	}
	clusters := d.snapshot()
	call := d.newCall(clusters, resources, req)
	visited := 0
	for _, cluster := range call.Clusters {
		if cluster.Visit {
			visited++
		}
	}
	results := &collector{dispatcher: d, request: req, results: make([]Result, visited*len(resources))}
	call.Report = results.add
	summary := call.Run(ctx)
	results.addUnknownClusters(clusters, resources, summary.Recorded)

	report := Report{Results: results.all(), Warnings: summary.Warnings, RecordErr: join(summary.RecordErrs)}
	// With neither clusters nor records, a deletion has seen nothing at all.
	report.incomplete = summary.ListErr != nil || req.deleting && len(clusters) == 0 && report.RecordErr != nil
	if req.deleting && len(clusters) == 0 {
		report.Warnings = append(report.Warnings, "the dispatcher has no clusters, so nothing was deleted")
	}
	var errs []error
	if summary.ListErr != nil {
		errs = append(errs, summary.ListErr)
	}
	for i := range report.Results {
		if err := report.Results[i].Err; err != nil {
			errs = append(errs, err)
		}
	}
	return report, join(errs)
}

func (d *Dispatcher) newCall(clusters []Cluster, resources []*federate.Resource, req request) *drive.Call {
	call := &drive.Call{
		Resources: resources,
		Mode:      req.mode,
		Deleting:  req.deleting,
		Policy: decide.Policy{
			Owner: d.opts.Owner, Set: req.Set, LeaveSets: d.opts.LeaveSets,
			AdoptUnowned: d.opts.Adopt == AdoptUnowned, AdoptAny: d.opts.Adopt == AdoptAny,
			KubeFed: d.opts.KubeFed, ServerSide: d.opts.ServerSideApply,
			Release: req.Release, DeleteContainers: req.DeleteNamespacesAndCRDs, PruneDespiteFailures: req.PruneDespiteFailures,
		},
		Retain: d.retain, Transform: d.opts.Transform, Hold: ErrHold,
		Recreate: d.opts.Recreate, Deletion: req.deletion,
		Prune: req.Prune, PruneTypes: req.PruneTypes, MaxRemovals: defaultMaxRemovals, FinalizerWait: req.FinalizerWait,
		Waves: req.Waves, AllowEmptyWaves: req.AllowEmptyWaves, Wait: req.Wait, Health: d.opts.Health,
		ListReads: req.ListReads, NeedObjects: !req.OmitObjects,
		Tracker: d.opts.Tracker, Secrets: &d.secrets, Concurrency: d.opts.Concurrency, Timeout: d.opts.RequestTimeout,
	}
	if req.MaxRemovals != nil {
		call.MaxRemovals = *req.MaxRemovals
	}
	validation := metav1.FieldValidationStrict
	if d.opts.AllowUnknownFields {
		validation = metav1.FieldValidationIgnore
	}
	scope := sets.New(req.Clusters...)
	call.Clusters = make([]drive.Cluster, len(clusters))
	for i, cluster := range clusters {
		call.Clusters[i] = drive.Cluster{
			Cluster:      cluster.describe(),
			Client:       &member.Client{Dynamic: cluster.Client, Timeout: d.opts.RequestTimeout, Validation: validation},
			Cache:        cluster.Cache,
			PruneTypes:   cluster.PruneTypes,
			ContentTypes: cluster.ContentTypes,
			Visit:        req.Clusters == nil || scope.Has(cluster.Name),
		}
	}
	return call
}
