package propagate

import (
	"errors"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/propagate/internal/codec"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// NewClient returns client-go's dynamic client, set up for a member or a hub. It makes
// no request. Any other dynamic.Interface works too, but this one:
//
//   - parses each answer once, where dynamic.NewForConfig's does so several times;
//   - has no rate limit, unless config has one, since Options.Concurrency bounds the requests;
//   - puts a server's warnings in [Result.Warnings] and logs none, unless config has a warning handler.
func NewClient(config *rest.Config) (dynamic.Interface, error) {
	if config == nil {
		return nil, errors.New("a client needs a config")
	}
	if err := member.CheckAddress(config.Host); err != nil {
		return nil, err
	}
	config = dynamic.ConfigFor(config)
	config.GroupVersion, config.NegotiatedSerializer = nil, codec.Wrap(config.NegotiatedSerializer)
	if config.QPS == 0 {
		config.QPS = -1
	}
	if config.WarningHandler == nil && config.WarningHandlerWithContext == nil {
		config.WarningHandlerWithContext = member.WarningHandler{}
	}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return dynamic.New(client), nil
}
