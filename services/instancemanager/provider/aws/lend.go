package aws

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tickscale/tickscale/internal/config"
	apiv1 "github.com/tickscale/tickscale/pkg/api/v1"
	"github.com/tickscale/tickscale/services/instancemanager/provider"
	"github.com/tickscale/tickscale/services/instancemanager/provider/aws/userdata"
)

// Obstacle says why user data cannot set up a file's workers, or is empty.
func Obstacle(file *config.File) string { return userdata.Obstacle(file) }

// ClassOf returns the class of one of EC2's error codes, or UNSPECIFIED.
func ClassOf(code string) apiv1.Failure_Class {
	class, _ := classOf(code)
	return class
}

// OpenCatalog opens the provider for a file whose workers are launched in another way. It lists them, and fills in
// resources and prices, but neither lists offerings nor promises all or nothing.
func OpenCatalog(ctx context.Context, file *config.File, env provider.Env) (provider.Provider, error) {
	p, err := New(ctx, withoutSetup(file), optionsFrom(env))
	if err != nil {
		return nil, err
	}
	return lister{p}, nil
}

type lister struct{ *Provider }

func (c lister) Configure(ctx context.Context, file *config.File) (*config.File, error) {
	bare := withoutSetup(file)
	bare.Config, bare.Warnings = proto.CloneOf(file.Config), slices.Clone(file.Warnings)
	for _, name := range userdata.Launchable(file) {
		if nodeType := bare.Config.GetNodeTypes()[name]; nodeType.GetAccepts() != nil {
			nodeType.Accepts = nil
			warnf(bare, file.Launch[name].Line, "node type %s is launched only as written, since Ray's own provider, which this file needs, "+
				"knows no offerings: write a node type for each kind of machine", name)
		}
	}
	done, err := c.Provider.Configure(ctx, bare)
	if err != nil {
		return nil, err
	}
	for _, nodeType := range done.Config.GetNodeTypes() {
		nodeType.AllOrNothing = false
	}
	done.Launch, done.SyncedFilesLine = file.Launch, file.SyncedFilesLine
	return done, nil
}

// withoutSetup returns a copy of a file that has nothing to put in user data.
func withoutSetup(file *config.File) *config.File {
	bare := new(*file)
	bare.SyncedFilesLine, bare.Launch = 0, map[string]*config.Launch{}
	for name, launch := range file.Launch {
		nodeConfig := maps.Clone(launch.NodeConfig)
		delete(nodeConfig, "UserData")
		bare.Launch[name] = &config.Launch{NodeConfig: nodeConfig, Line: launch.Line, NodeConfigLines: launch.NodeConfigLines}
	}
	return bare
}
