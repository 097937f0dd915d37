package members

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
)

// endpoint is a KubeFedCluster's spec.
type endpoint struct {
	APIEndpoint            string                      `json:"apiEndpoint"`
	CABundle               []byte                      `json:"caBundle"`
	SecretRef              corev1.LocalObjectReference `json:"secretRef"`
	ProxyURL               string                      `json:"proxyURL"`
	DisabledTLSValidations []string                    `json:"disabledTLSValidations"`
}

func specDiffers(a, b *unstructured.Unstructured) bool {
	return a.GetGeneration() != b.GetGeneration() || !maps.Equal(a.GetLabels(), b.GetLabels())
}

func specOf(cluster *unstructured.Unstructured, secretNamed func(string) *unstructured.Unstructured) Spec {
	spec := Spec{Cluster: federate.Cluster{Name: cluster.GetName(), Labels: cluster.GetLabels()}}
	var at endpoint
	var token string
	fields, _ := cluster.Object["spec"].(map[string]any)
	spec.Err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &at)
	if spec.Err == nil {
		token, spec.Err = tokenIn(secretNamed(at.SecretRef.Name), at.SecretRef.Name)
	}
	if spec.Err == nil {
		spec.Config, spec.Err = at.config(token)
	}
	spec.Revision = fmt.Sprintf("%s %d %x %v", cluster.GetUID(), cluster.GetGeneration(), sha256.Sum256([]byte(token)), spec.Err)
	return spec
}

func tokenIn(obj *unstructured.Unstructured, name string) (string, error) {
	var secret corev1.Secret
	if obj == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &secret) != nil || len(secret.Data["token"]) == 0 {
		return "", fmt.Errorf("there is no Secret %q with the key \"token\"", name)
	}
	return strings.TrimSpace(string(secret.Data["token"])), nil
}

func (e endpoint) config(token string) (*rest.Config, error) {
	if e.APIEndpoint == "" {
		return nil, errors.New("spec.apiEndpoint is empty")
	}
	config := &rest.Config{Host: e.APIEndpoint, BearerToken: token}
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
