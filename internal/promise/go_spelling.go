package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// place is where a type stands in the API.
type place struct {
	path string
	// given says that values flow to the user here, as results do and arguments do not.
	given bool
}

func (p place) in(step any) place { return place{fmt.Sprintf("%s/%v", p.path, step), p.given} }

// spell writes a type without what may change freely: aliases, and the names of
// parameters and of hidden types. types.TypeString keeps all three.
func (s *goSurface) spell(t types.Type, at place) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		if t.Kind() == types.Byte {
			return "byte"
		}
		return types.Typ[t.Kind()].Name() // rune is int32
	case *types.Named:
		return s.spellNamed(t, at)
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Pointer:
		return "*" + s.spell(t.Elem(), at)
	case *types.Slice:
		return "[]" + s.spell(t.Elem(), at)
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), s.spell(t.Elem(), at))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", s.spell(t.Key(), at.in("key")), s.spell(t.Elem(), at))
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + s.spell(t.Elem(), at)
	case *types.Signature:
		return "func" + s.signature(t, at)
	case *types.Struct:
		var fields []string
		for i := range t.NumFields() {
			field := t.Field(i)
			fields = append(fields, strings.TrimSpace(field.Name()+" "+s.spell(field.Type(), at.in(field.Name()))+" "+t.Tag(i)))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
		var parts []string
		for method := range t.Methods() {
			parts = append(parts, method.Name()+s.signature(method.Signature(), at.in(method.Name())))
		}
		if !t.IsMethodSet() {
			for embedded := range t.EmbeddedTypes() {
				parts = append(parts, s.spell(embedded, at))
			}
		}
		return "interface{" + strings.Join(parts, "; ") + "}"
	default:
		return t.String()
	}
}

func (s *goSurface) spellNamed(t *types.Named, at place) string {
	name := s.name(t.Obj())
	if alias := s.aliases[t.Obj()]; alias != "" {
		name = alias
	} else if s.hidden(t) {
		// A struct that users only pass in is closed to them. They can still supply a number, a function or an interface.
		_, closed := t.Underlying().(*types.Struct)
		if (at.given || !closed) && !slices.Contains(s.within, t.Obj()) {
			s.within = append(s.within, t.Obj())
			s.definition(at.in("hidden").path, t)
			s.within = s.within[:len(s.within)-1]
		}
		return "hidden"
	}
	var args []string
	for arg := range t.TypeArgs().Types() {
		args = append(args, s.spell(arg, at.in(len(args))))
	}
	return name + bracket(args)
}

func (s *goSurface) signature(t *types.Signature, at place) string {
	params := s.tuple(t.Params(), place{at.path + "/param", !at.given})
	if t.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	results := strings.Join(s.tuple(t.Results(), at.in("result")), ", ")
	if t.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(fmt.Sprintf("%s(%s) %s", s.typeParams(t.TypeParams(), at), strings.Join(params, ", "), results))
}

func (s *goSurface) tuple(t *types.Tuple, at place) (spelt []string) {
	for v := range t.Variables() {
		spelt = append(spelt, s.spell(v.Type(), at.in(len(spelt))))
	}
	return spelt
}

func (s *goSurface) typeParams(list *types.TypeParamList, at place) string {
	var params []string
	for param := range list.TypeParams() {
		name := s.spell(param, at)
		params = append(params, name+" "+s.spell(param.Constraint(), at.in(name)))
	}
	return bracket(params)
}

func bracket(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}
