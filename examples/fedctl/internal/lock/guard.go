package lock

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
)

// guard is a cluster's transport. It lets writes through once the run has the lock.
type guard struct {
	lease *lease
	next  http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
		return g.next.RoundTrip(request)
	}
	isLocked, err := g.lease.lock.admit(request.Context(), g.lease)
	switch {
	case err != nil:
		return nil, err
	case isLocked:
		return g.next.RoundTrip(request)
	case request.Method != http.MethodDelete:
		return g.lease.unlocked.send(request, g.next)
	}
	if err := g.lease.unlocked.checkBeforeDeleting(request); err != nil {
		g.lease.lock.abort(err)
		return nil, err
	}
	return g.next.RoundTrip(request)
}

// unlockedWrites is what a run has written to a cluster that gives no Lease.
type unlockedWrites struct {
	cluster string

	mu sync.Mutex
	// byPath has the latest write to each object. isChecked is set if none has come since the last check.
	byPath    map[string]write
	isChecked bool
}

type write struct {
	// reread gets the object with the write's credentials.
	reread *http.Request
	next   http.RoundTripper
	object federate.Ref
	// mark changes when another run writes the object.
	mark string
}

func (u *unlockedWrites) send(request *http.Request, next http.RoundTripper) (*http.Response, error) {
	response, err := next.RoundTrip(request)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		return response, err
	}
	obj, err := readObject(response)
	if err != nil {
		return nil, err
	}
	address := *request.URL
	address.RawQuery = ""
	if request.Method == http.MethodPost {
		address = *address.JoinPath(url.PathEscape(obj.GetName()))
	}
	reread := &http.Request{Method: http.MethodGet, URL: &address, Header: request.Header.Clone()}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byPath == nil {
		u.byPath = map[string]write{}
	}
	u.byPath[address.Path] = write{reread: reread, next: next, object: federate.RefOf(obj), mark: markOf(obj)}
	u.isChecked = false
	return response, nil
}

// readObject leaves the response as it was.
func readObject(response *http.Response) (*unstructured.Unstructured, error) {
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	obj := &unstructured.Unstructured{}
	return obj, json.Unmarshal(body, &obj.Object)
}

// markOf goes by our notes on a copy, which controllers leave alone. Those tell nothing of a Secret's values.
func markOf(obj *unstructured.Unstructured) string {
	notes := obj.GetAnnotations()
	maps.DeleteFunc(notes, func(key, _ string) bool { return !strings.HasPrefix(key, "fedsync.io/") })
	if obj.GetKind() == "Secret" {
		return fmt.Sprint(notes, obj.GetResourceVersion())
	}
	return fmt.Sprint(notes)
}

func (u *unlockedWrites) checkBeforeDeleting(request *http.Request) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.byPath, request.URL.Path)
	if u.isChecked {
		return nil
	}
	err := u.checkLocked(request.Context())
	u.isChecked = err == nil
	return err
}

// check is for the end of a run that has deleted something, since the other run may have done that too.
func (u *unlockedWrites) check(ctx context.Context) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.isChecked {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, leaseDuration)
	defer cancel()
	return u.checkLocked(ctx)
}

func (u *unlockedWrites) checkLocked(ctx context.Context) error {
	for _, path := range slices.Sorted(maps.Keys(u.byPath)) {
		written := u.byPath[path]
		stands, err := written.stands(ctx)
		if err != nil {
			return fmt.Errorf("checking that %s in %s is still as this run wrote it: %w", written.object, u.cluster, err)
		}
		if !stands {
			return fmt.Errorf("%s in %s has changed since this run wrote it, so another may be at work: run this again", written.object, u.cluster)
		}
	}
	return nil
}

func (w write) stands(ctx context.Context) (bool, error) {
	response, err := w.next.RoundTrip(w.reread.WithContext(ctx))
	if err != nil {
		return false, err
	}
	obj, err := readObject(response)
	switch {
	case response.StatusCode == http.StatusNotFound:
		// A Job may have been cleaned up.
		return w.object.Kind == "Job", nil
	case response.StatusCode != http.StatusOK:
		return false, errors.New(response.Status)
	}
	return err == nil && markOf(obj) == w.mark, err
}
