package version

import (
	"errors"
	"path"
)

// ErrCRDs is matched, by errors.Is, by a [CRStore]'s error when the hub lacks
// the record CRDs or has outdated ones. Outdated ones show only on a write.
var ErrCRDs = errors.New("the hub's record CRDs are missing or outdated: install those from `fedctl crds` or version.CRDs")

// recordError names the object whose record could not be read or written.
type recordError struct {
	key Key
	err error
}

func (e *recordError) Error() string {
	kind := e.key.groupKind().String()
	return "record of " + path.Join(kind, e.key.Namespace, e.key.Name) + ": " + e.err.Error()
}

func (e *recordError) Unwrap() error { return e.err }

// withKey names the object in err, unless err is nil or does so already.
func withKey(key Key, err error) error {
	var named *recordError
	if err == nil || errors.As(err, &named) {
		return err
	}
	return &recordError{key: key, err: err}
}
