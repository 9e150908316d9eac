package run

import (
	"cmp"
	"crypto/tls"
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/sorsa-gitops/sorsa/internal/api"
	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/secret"
	"github.com/sorsa-gitops/sorsa/internal/server/grid"
)

// maxPeers, with the limit on each one's size, bounds the memory that the grid takes.
const maxPeers = 64

// peerOptions are the flags that name the other control planes in the grid.
type peerOptions struct {
	urls, tokenFiles []string
}

func (o *peerOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.urls, "peer", nil, "another control plane to show in the grid, as `NAME=URL`; repeatable")
	flags.StringSliceVar(&o.tokenFiles, "peer-token-file", nil, "file with a peer's token, as `NAME=FILE`; repeatable. A FILE alone serves all other peers")
}

var named = regexp.MustCompile(`^(\w[\w.-]{0,62})\s*=\s*(.+)$`)

// connect does not call any peer. A malformed value is named by its place, since it may hold a credential.
func (o *peerOptions) connect(trust *tls.Config) (peers []grid.Peer, err error) {
	urls := trimmed(o.urls)
	if len(urls) > maxPeers {
		return nil, term.Usagef("--peer is given %d times, and the limit is %d", len(urls), maxPeers)
	}
	files, err := o.tokenFilesByPeer()
	if err != nil {
		return nil, err
	}
	for i, value := range urls {
		parts := named.FindStringSubmatch(value)
		if parts == nil {
			return nil, term.Usagef("--peer number %d must be NAME=URL, like prod=https://sorsa.example.com; a name has letters, digits and . _ -", i+1)
		}
		peer := grid.Peer{Name: parts[1]}
		token, err := secret.Checked("--peer-token-file of "+peer.Name, cmp.Or(files[peer.Name], files[""]), "")
		if err != nil {
			return nil, err
		}
		if peer.Client, err = api.Connect(parts[2], token, trust); err != nil {
			return nil, term.Usagef("--peer %s: %v", peer.Name, err)
		}
		if slices.ContainsFunc(peers, func(other grid.Peer) bool {
			return other.Name == peer.Name || other.Client.Server() == peer.Client.Server()
		}) {
			return nil, term.Usagef("--peer %s repeats the name or the URL of an earlier peer: give each once", peer.Name)
		}
		peers = append(peers, peer)
		delete(files, peer.Name)
	}
	for name, file := range files {
		if name != "" || len(peers) == 0 {
			return nil, term.Usagef("--peer-token-file %s is for no peer: add --peer %s=URL, or correct the name", file, cmp.Or(name, "NAME"))
		}
	}
	return peers, nil
}

// tokenFilesByPeer keeps under "" the file for peers that have none of their own.
func (o *peerOptions) tokenFilesByPeer() (map[string]string, error) {
	files := map[string]string{}
	for _, file := range trimmed(o.tokenFiles) {
		name := ""
		if parts := named.FindStringSubmatch(file); parts != nil {
			name, file = parts[1], parts[2]
		}
		if files[name] != "" {
			return nil, term.Usagef("--peer-token-file gives two files for %s: write NAME=FILE, once for each peer", cmp.Or(name, "all peers"))
		}
		files[name] = file
	}
	return files, nil
}
