package debuginfod

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	_ "crypto/sha256" // for crypto.SHA256
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// imaKeys returns the public keys in the folders of DEBUGINFOD_IMA_CERT_PATH.
func imaKeys() (keys []crypto.PublicKey) {
	for _, dir := range filepath.SplitList(os.Getenv("DEBUGINFOD_IMA_CERT_PATH")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if !slices.Contains([]string{".der", ".pem", ".crt", ".cer", ".cert"}, filepath.Ext(entry.Name())) {
				continue
			}
			data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			if block, _ := pem.Decode(data); block != nil {
				data = block.Bytes
			}
			if certificate, err := x509.ParseCertificate(data); err == nil {
				keys = append(keys, certificate.PublicKey)
			} else if key, err := x509.ParsePKIXPublicKey(data); err == nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// checkSignature checks a file against the value of X-Debuginfod-IMASignature, which is the kernel's
// security.ima attribute in hex: type, version, hash algorithm, key id (4), length (2) and signature.
func checkSignature(path, header string, keys []crypto.PublicKey) error {
	const (
		signedSHA256 = "\x03\x02\x04"
		headerSize   = 9
	)
	attribute, err := hex.DecodeString(header)
	switch {
	case header == "":
		return errors.New("a file without the signature that ima:enforcing demands")
	case err != nil || len(attribute) <= headerSize || string(attribute[:len(signedSHA256)]) != signedSHA256:
		return errors.New("a signature that is not IMA's version 2 with SHA-256")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	hash := crypto.SHA256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	digest, signature := hash.Sum(nil), attribute[headerSize:]
	signed := slices.ContainsFunc(keys, func(key crypto.PublicKey) bool {
		switch key := key.(type) {
		case *rsa.PublicKey:
			return rsa.VerifyPKCS1v15(key, crypto.SHA256, digest, signature) == nil
		case *ecdsa.PublicKey:
			return ecdsa.VerifyASN1(key, digest, signature)
		}
		return false
	})
	if !signed {
		return errors.New("a file that no key in DEBUGINFOD_IMA_CERT_PATH has signed")
	}
	return nil
}
