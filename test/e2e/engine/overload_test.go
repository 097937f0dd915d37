package engine_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestOverloadedOrProxiedMember(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		code           int
		protocol, want string
	}{
		{429, "HTTP/1", "Throttled"}, {429, "HTTP/2", "Throttled"}, {502, "HTTP/1", "Unreachable"}, {503, "HTTP/2", "Unreachable"}, {504, "HTTP/2", "Unreachable"},
	} {
		code, protocol, want := c.code, c.protocol, c.want
		t.Run(fmt.Sprint(code, " over ", protocol), func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int64
			front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				if code == http.StatusTooManyRequests {
					w.Header().Set("Retry-After", "5")
				}
				w.WriteHeader(code)
			}))
			front.EnableHTTP2 = protocol == "HTTP/2"
			front.Config.ErrorLog = log.New(io.Discard, "", 0)
			front.StartTLS()
			defer front.Close()
			s := newScene(t)
			s.opts.RequestTimeout, s.servers = 2*time.Second, fleet.Fleet{{Name: "m1", Config: &rest.Config{Host: front.URL, QPS: -1, Transport: front.Client().Transport}}}
			report, _ := s.dispatcher().Sync(t.Context(), s.load(fixture.ConfigMaps(100, "x")), propagate.SyncOptions{})
			assert.Equal(t, map[string]int{"m1 Failed/" + want: 100}, tally(report))
			assert.Less(t, requests.Load(), int64(20), "one round of requests, and a probe")
		})
	}
}

func TestObjectThatIsTooLargeIsInvalid(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		for _, size := range []int{1_700_000, 2_500_000} {
			s.syncFails(strings.Replace(deployment, "ports:", "args: ["+strings.Repeat("x", size)+"], ports:", 1), propagate.ReasonInvalid)
		}
	})
}

func TestWebhookCannotEchoASecret(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: it}, stringData: {password: hunter2}}"
		s.sync(secret)
		s.webhook("Validating", "UPDATE", "secrets", admissionv1.AdmissionResponse{Result: &metav1.Status{
			Code: 422, Reason: "hunter2", Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: "hunter2", Field: "hunter2"}}},
		}})
		s.awaitDenial(secret)
		_, err := s.dispatcher().Sync(s.Context(), s.load(annotated(secret, "a: b")), propagate.SyncOptions{})
		var answer apierrors.APIStatus
		require.ErrorAs(s, err, &answer)
		assert.NotContains(s, fmt.Sprintf("%v %+v %+v", err, answer.Status(), answer.Status().Details), "hunter2")
	})
}
