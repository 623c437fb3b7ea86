package integration

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestNodeServesHTTPSAndTakesUpARenewedCertificate(t *testing.T) {
	t.Parallel()
	etc := t.TempDir()
	realCertify(t, etc)
	config := filepath.Join(etc, "hearsay.toml")
	noError(t, os.WriteFile(config, []byte(`
		http = "127.0.0.1:0"
		http-cert = "cert.pem"
		http-key = "key.pem"`), 0o600))
	node := startNode(t, "--config", config)
	base := regexp.MustCompile(`dashboard at (https://[^/]+)`).FindStringSubmatch(node.stderr.String())[1]
	secret := strings.TrimSpace(node.run("token", "create", "till", "--publish", "sales"))
	publish := func() {
		t.Helper()
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(etc, "cert.pem"))))
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, base+"/v1/publish?topic=sales", nil))
		request.Header.Set("Authorization", "Bearer "+secret)
		response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request)
		noError(t, err)
		noError(t, response.Body.Close())
		if response.StatusCode != http.StatusOK {
			t.Fatal(response.Status)
		}
	}
	publish()
	realCertify(t, etc)
	publish()
	noError(t, os.WriteFile(filepath.Join(etc, "key.pem"), nil, 0o600))
	publish()
	node.await(node.stderr, "still serving the earlier certificate")
	if strings.Contains(node.stderr.String(), secret) {
		t.Error("the log has the secret")
	}
}
