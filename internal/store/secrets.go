package store

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	secretKey = regexp.MustCompile(
		`(?i)secret|token($|\.)|password|credential$|account.key|connection-string|jsonkey|^header\.|sse\.key`)
	// A password before the host, or a signature or password in a query.
	secretInAddress = regexp.MustCompile(`(?i)(://[^/\s:@]*:)[^/\s]+(@)|([?&](?:sig|password)=)[^&\s"]+`)
)

// shortestSecret keeps a value such as "1" from blanking out half of every message.
const shortestSecret = 4

// Secrets are values that must not appear in errors.
type Secrets []string

// SecretsIn returns the values of the properties that hold credentials.
func SecretsIn(properties map[string]string) Secrets {
	var secrets Secrets
	for key, value := range properties {
		if !secretKey.MatchString(key) {
			continue
		}
		secrets = append(secrets, value)
		// Servers quote parts of "id:secret", "Bearer token" and "AccountKey=key;...".
		for _, separator := range []string{":", " ", "AccountKey="} {
			if _, part, ok := strings.Cut(value, separator); ok {
				part, _, _ = strings.Cut(part, ";")
				secrets = append(secrets, part)
			}
		}
	}
	return secrets
}

// Hide returns err with the secrets, and any password in an address, removed from its text.
func (s Secrets) Hide(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	longestFirst := slices.SortedFunc(slices.Values(s), func(a, b string) int { return len(b) - len(a) })
	for _, secret := range longestFirst {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "***")
			text = strings.ReplaceAll(text, url.QueryEscape(secret), "***")
		}
	}
	text = secretInAddress.ReplaceAllString(text, "${1}${3}***${2}")
	if text == err.Error() {
		return err
	}
	return &hiddenError{text, err}
}

type hiddenError struct {
	text  string
	cause error
}

func (e *hiddenError) Error() string { return e.text }
func (e *hiddenError) Unwrap() error { return e.cause }
