// Command apidoc is a protoc plugin that writes docs/api-reference.md from the public protos.
package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const publicPackage = "tickscale.v1"

const preamble = `# API reference

<!-- Generated from proto/tickscale/v1 by "make generate". Do not edit. -->

Every service and message of the package ` + "`" + publicPackage + "`" + `. [api.md](api.md) tells how to use them.
A field marked optional tells absent from zero. A request beyond a limit gets ` + "`INVALID_ARGUMENT`" + `.`

func main() {
	protogen.Options{}.Run(func(plugin *protogen.Plugin) error {
		plugin.SupportedFeatures = uint64(pluginpb.CodeGeneratorResponse_FEATURE_PROTO3_OPTIONAL | pluginpb.CodeGeneratorResponse_FEATURE_SUPPORTS_EDITIONS)
		plugin.SupportedEditionsMinimum, plugin.SupportedEditionsMaximum = descriptorpb.Edition_EDITION_PROTO2, descriptorpb.Edition_EDITION_2024
		var services []*protogen.Service
		var messages []*protogen.Message
		for _, file := range plugin.Files {
			if file.Desc.Package() == publicPackage {
				services, messages = append(services, file.Services...), append(messages, file.Messages...)
			}
		}
		slices.SortFunc(services, func(a, b *protogen.Service) int { return cmp.Compare(a.Desc.Name(), b.Desc.Name()) })
		slices.SortFunc(messages, func(a, b *protogen.Message) int { return cmp.Compare(a.Desc.Name(), b.Desc.Name()) })
		out := page{plugin.NewGeneratedFile("docs/api-reference.md", "")}
		out.P(preamble, "\n\n## Services")
		for _, service := range services {
			out.service(service)
		}
		out.P("\n## Messages")
		for _, message := range messages {
			out.message(message)
		}
		return nil
	})
}

type page struct{ *protogen.GeneratedFile }

func (p page) section(of protoreflect.Descriptor, comments protogen.CommentSet) {
	p.P("\n### ", shortName(of), "\n\n", sentence(comments))
}

func (p page) table(titles ...string) {
	p.P()
	p.row(titles...)
	p.P(strings.Repeat("|---", len(titles)), "|")
}

func (p page) row(cells ...string) { p.P("| ", strings.Join(cells, " | "), " |") }

func (p page) service(service *protogen.Service) {
	p.section(service.Desc, service.Comments)
	p.table("Call", "Request", "Response", "Does")
	for _, method := range service.Methods {
		response := link(method.Output.Desc)
		if method.Desc.IsStreamingServer() {
			response = "stream of " + response
		}
		p.row(code(method.Desc.Name()), link(method.Input.Desc), response, sentence(method.Comments))
	}
}

func (p page) message(message *protogen.Message) {
	p.section(message.Desc, message.Comments)
	if len(message.Fields) > 0 {
		p.table("Field", "Type", "Meaning", "Limits")
	}
	for _, field := range message.Fields {
		rules := proto.GetExtension(field.Desc.Options(), validate.E_Field).(*validate.FieldRules)
		p.row(code(field.Desc.Name()), fieldType(field.Desc), sentence(field.Comments), strings.Join(limits(rules.ProtoReflect(), ""), "; "))
	}
	for _, enum := range message.Enums {
		p.section(enum.Desc, enum.Comments)
		p.table("Value", "Meaning")
		for _, value := range enum.Values {
			p.row(code(value.Desc.Name()), sentence(value.Comments))
		}
	}
	for _, nested := range message.Messages {
		if !nested.Desc.IsMapEntry() {
			p.message(nested)
		}
	}
}

func fieldType(field protoreflect.FieldDescriptor) string {
	switch oneof := field.ContainingOneof(); {
	case field.IsMap():
		return "map of " + valueType(field.MapKey()) + " to " + valueType(field.MapValue())
	case field.IsList():
		return "list of " + valueType(field)
	case field.HasOptionalKeyword():
		return "optional " + valueType(field)
	case oneof != nil:
		return valueType(field) + ", one of " + code(oneof.Name())
	}
	return valueType(field)
}

func valueType(field protoreflect.FieldDescriptor) string {
	switch {
	case field.Message() != nil:
		return link(field.Message())
	case field.Enum() != nil:
		return link(field.Enum())
	}
	return field.Kind().String()
}

// ruleWords holds the validation rules that are worth a reader's while.
var ruleWords = map[protoreflect.Name]string{
	"required": "required", "unique": "no repeats", "finite": "finite", "min_len": "not empty", "min_items": "not empty",
	"max_len": "%s characters", "max_items": "%s items", "max_pairs": "%s entries", "gte": "from %s", "lte": "up to %s",
}

func limits(rules protoreflect.Message, subject string) (all []string) {
	var own []string
	fields := rules.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		switch words, name := ruleWords[field.Name()], field.Name(); {
		case !rules.Has(field) || field.IsList():
		case words != "":
			own = append(own, strings.Replace(words, "%s", number(rules.Get(field)), 1))
		case name == "keys" || name == "values" || name == "items":
			all = append(all, limits(rules.Get(field).Message(), string(name)+": ")...)
		case field.Message() != nil:
			all = append(all, limits(rules.Get(field).Message(), subject)...)
		}
	}
	if len(own) == 0 {
		return all
	}
	slices.Sort(own)
	return append([]string{subject + strings.Join(own, ", ")}, all...)
}

func number(value protoreflect.Value) string {
	switch v := value.Interface().(type) {
	case float64:
		return strings.Replace(strconv.FormatFloat(v, 'g', -1, 64), "e+", "e", 1)
	case protoreflect.Message:
		if duration, ok := v.Interface().(*durationpb.Duration); ok {
			return duration.AsDuration().String()
		}
	}
	return value.String()
}

func shortName(of protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(of.FullName()), publicPackage+".")
}

func link(to protoreflect.Descriptor) string {
	if to.ParentFile().Package() != publicPackage {
		return string(to.Name())
	}
	return fmt.Sprintf("[%s](#%s)", shortName(to), strings.ToLower(strings.ReplaceAll(shortName(to), ".", "")))
}

func code(name protoreflect.Name) string { return "`" + string(name) + "`" }

func sentence(comments protogen.CommentSet) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(string(comments.Leading)), " "), "|", `\|`)
}
