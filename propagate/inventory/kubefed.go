package inventory

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/internal/tree"
)

const tokenKey = "token"

// endpoint is access by a KubeFedCluster's spec.
type endpoint struct {
	APIEndpoint            string   `json:"apiEndpoint"`
	CABundle               []byte   `json:"caBundle"`
	ProxyURL               string   `json:"proxyURL"`
	DisabledTLSValidations []string `json:"disabledTLSValidations"`
	Token                  string   `json:"-"`
}

func kubeFedClusters() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "core.kubefed.io", Version: "v1beta1", Resource: "kubefedclusters"}
}

func kubeFed(hub dynamic.Interface, opts Options) source {
	clusters := &watch{hub: hub, namespace: opts.Namespace, resource: kubeFedClusters().GroupResource(), versions: []string{kubeFedClusters().Version}}
	secrets := secretsIn(hub, opts.Namespace, "", tokenKey)
	return source{watches: []*watch{clusters, secrets}, entries: func() (entries []entry) {
		for _, cluster := range clusters.list(opts.Selector) {
			e := newEntry(cluster.GetName(), cluster)
			e.access, e.err = endpointOf(cluster, secrets)
			entries = append(entries, e)
		}
		return entries
	}}
}

func endpointOf(cluster *unstructured.Unstructured, secrets *watch) (access, error) {
	var at endpoint
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(tree.Map(cluster.Object, "spec"), &at); err != nil {
		return nil, err
	}
	secret := tree.String(cluster.Object, "spec", "secretRef", "name")
	at.Token = strings.TrimSpace(valueIn(secrets.get(cluster.GetNamespace(), secret), tokenKey))
	if at.Token == "" {
		return nil, fmt.Errorf("there is no Secret %q with the key %q", secret, tokenKey)
	}
	return at, nil
}

func (e endpoint) config(Options) (*rest.Config, error) {
	if e.APIEndpoint == "" {
		return nil, errors.New("spec.apiEndpoint is empty")
	}
	config := &rest.Config{Host: e.APIEndpoint, BearerToken: e.Token}
	if !strings.Contains(config.Host, "://") {
		config.Host = "https://" + config.Host
	}
	if e.ProxyURL != "" {
		proxy, err := url.Parse(e.ProxyURL)
		if err != nil {
			// The parser's error would quote the proxy's password.
			return nil, errors.New("spec.proxyURL is not a URL")
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	switch {
	case len(e.DisabledTLSValidations) == 0:
		config.CAData = e.CABundle
	case slices.Contains(e.DisabledTLSValidations, "*"):
		config.Insecure = true
	default:
		relaxed, err := e.relaxedTLS(config.Host)
		if err != nil {
			return nil, err
		}
		config.Transport = utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: relaxed, Proxy: config.Proxy})
	}
	return config, nil
}

// relaxedTLS verifies the server's chain, but not its name or its dates as the spec asks.
func (e endpoint) relaxedTLS(host string) (*tls.Config, error) {
	address, err := url.Parse(host)
	if err != nil {
		return nil, fmt.Errorf("spec.apiEndpoint: %w", err)
	}
	base, anyDate := x509.VerifyOptions{DNSName: address.Hostname()}, false
	for _, validation := range e.DisabledTLSValidations {
		switch validation {
		case "SubjectName":
			base.DNSName = ""
		case "ValidityPeriod":
			anyDate = true
		default:
			return nil, fmt.Errorf("spec.disabledTLSValidations has %q: want *, SubjectName or ValidityPeriod", validation)
		}
	}
	if len(e.CABundle) > 0 {
		base.Roots = x509.NewCertPool()
		if !base.Roots.AppendCertsFromPEM(e.CABundle) {
			return nil, errors.New("spec.caBundle holds no certificate")
		}
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, // VerifyConnection takes its place.
		VerifyConnection: func(state tls.ConnectionState) error {
			opts, leaf := base, state.PeerCertificates[0]
			opts.Intermediates = x509.NewCertPool()
			for _, certificate := range state.PeerCertificates[1:] {
				opts.Intermediates.AddCert(certificate)
			}
			if anyDate {
				opts.CurrentTime = leaf.NotBefore
			}
			_, err := leaf.Verify(opts)
			return err
		},
	}, nil
}
