package api

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hearsay/hearsay/internal/storage/datadir"
	"github.com/hearsay/hearsay/internal/text/textfile"
)

// TokenFile is where a data directory keeps the token of its TCP listener.
const TokenFile = "http-token"

var tokenForm = regexp.MustCompile(`^[A-Za-z0-9._~+/=-]{16,512}$`)

// LoadToken returns the data directory's token, and makes one if there is none.
func LoadToken(dir *datadir.Dir) (string, error) {
	saved, err := dir.ReadFile(TokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		token := rand.Text()
		return token, dir.WriteFile(TokenFile, []byte(token+"\n"))
	} else if err != nil {
		return "", err
	}
	text, err := textfile.Decode(saved)
	token := strings.TrimSpace(text)
	if err != nil || !tokenForm.MatchString(token) {
		return "", fmt.Errorf("%s must hold one token of 16 to 512 letters, digits and ._~+/=-; remove the file to get a new one", filepath.Join(dir.Path(), TokenFile))
	}
	return token, nil
}
