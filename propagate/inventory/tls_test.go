package inventory

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTLSValidations(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": %q}}`, r.Header.Get("Authorization"))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	// The certificate has the address, but not the name.
	misnamed := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)

	for name, c := range map[string]struct {
		at      endpoint
		refusal string
	}{
		"a bare host":          {at: endpoint{APIEndpoint: server.Listener.Addr().String(), CABundle: ca}},
		"a wrong name":         {at: endpoint{APIEndpoint: misnamed, CABundle: ca}, refusal: "not localhost"},
		"any name":             {at: endpoint{APIEndpoint: misnamed, CABundle: ca, DisabledTLSValidations: []string{"SubjectName"}}},
		"any name, but no CA":  {at: endpoint{APIEndpoint: misnamed, DisabledTLSValidations: []string{"SubjectName"}}, refusal: "x509"},
		"any date":             {at: endpoint{APIEndpoint: server.URL, CABundle: ca, DisabledTLSValidations: []string{"ValidityPeriod"}}},
		"any date, wrong name": {at: endpoint{APIEndpoint: misnamed, CABundle: ca, DisabledTLSValidations: []string{"ValidityPeriod"}}, refusal: "not localhost"},
		"no validation at all": {at: endpoint{APIEndpoint: misnamed, CABundle: ca, DisabledTLSValidations: []string{"*"}}},
	} {
		t.Run(name, func(t *testing.T) {
			c.at.Token = "secret"
			client, err := (&lister{}).connect(entry{access: c.at})
			require.NoError(t, err)
			echo, err := client.Resource(kubeFedClusters()).Get(t.Context(), "any", metav1.GetOptions{})
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			assert.EqualValues(t, "Bearer secret", echo.GetUID())
		})
	}
}
