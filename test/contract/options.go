package contract

import (
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func invalidOptions(s *scene) {
	invalid := s.failsWith(metav1.StatusReasonInvalid)
	invalid(s.configMaps().Create(s.Context(), s.object(configMap("name: a")), metav1.CreateOptions{DryRun: []string{"true"}}))
	invalid(s.tryPatch(s.create(configMap("name: a")), `{metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}}`))

	initialEvents := true
	for _, opts := range []metav1.ListOptions{{ResourceVersionMatch: metav1.ResourceVersionMatchExact}, {SendInitialEvents: &initialEvents}} {
		_, err := s.configMaps().List(s.Context(), opts)
		invalid(nil, err)
	}
	s.create(configMap("name: b"))
	page, err := s.configMaps().List(s.Context(), metav1.ListOptions{Limit: 1})
	require.NoError(s, err)
	_, err = s.configMaps().List(s.Context(), metav1.ListOptions{Continue: page.GetContinue(), ResourceVersion: page.GetResourceVersion()})
	s.failsWith(metav1.StatusReasonBadRequest)(nil, err)
}
