package member

import (
	"errors"
	"net/url"
	"strings"
)

var errBadAddress = errors.New("its server address is not a valid URL (text withheld: it may quote a password)")

// CheckAddress refuses a server's address that client-go would quote in its errors, password and all.
func CheckAddress(host string) error {
	if !strings.Contains(host, "@") {
		return nil
	}
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	parsed, err := url.Parse(host)
	if err != nil || parsed.Host == "" {
		return errBadAddress
	}
	// A slash or the like in a password ends the host early, and the rest is then taken for a path.
	parsed.User = nil
	if colon := strings.Index(parsed.Host, ":"); colon >= 0 && strings.Contains(parsed.String(), "@") {
		return errBadAddress
	}
	return nil
}
