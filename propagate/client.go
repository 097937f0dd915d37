package propagate

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/fedsync/fedsync/propagate/internal/codec"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// NewClient returns client-go's dynamic client, set up for a member or a hub. It makes
// no request. Any other dynamic.Interface works too, but this one:
//
//   - parses each answer once, where dynamic.NewForConfig's does so several times;
//   - has no rate limit, unless config has one, since Options.Concurrency bounds the requests;
//   - puts a server's warnings in [Result.Warnings] and logs none, unless config has a warning handler.
//
// It is an [Impersonator].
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
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	// All users share one limit.
	config.RateLimiter = client.GetRateLimiter()
	return &ownClient{Interface: dynamic.New(client), config: config, http: httpClient}, nil
}

// Impersonator is a client that can act as another user. A member needs one for work that has an Impersonate.
type Impersonator interface {
	// Impersonate is called often, so it should make no request and share the client's connections.
	Impersonate(user string) (dynamic.Interface, error)
}

// ServiceAccount returns the user name of a ServiceAccount, for Impersonate. The account need not exist in the members.
func ServiceAccount(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

type ownClient struct {
	dynamic.Interface
	config *rest.Config
	http   *http.Client
}

// Impersonate implements [Impersonator].
func (c *ownClient) Impersonate(user string) (dynamic.Interface, error) {
	// A server would check the rights of the credentials, and not those of the user that they are limited to.
	if limit := c.config.Impersonate.UserName; limit != "" {
		return nil, fmt.Errorf("its config impersonates %q already", limit)
	}
	httpClient := *c.http
	httpClient.Transport = transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user}, cmp.Or(c.http.Transport, http.DefaultTransport))
	client, err := rest.UnversionedRESTClientForConfigAndClient(c.config, &httpClient)
	if err != nil {
		return nil, err
	}
	return dynamic.New(client), nil
}
