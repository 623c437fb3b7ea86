package main

import (
	"fmt"
	"go/constant"
	"go/types"
	"slices"
	"strconv"
	"strings"
)

// goSurface describes packages as their users see them. A type is hidden if it is
// ours, and internal or unexported. Its name is never recorded, so it can change.
// Its members are recorded under its public alias or, if it has none, wherever a
// user can get hold of one.
type goSurface struct {
	facts
	module  string
	aliases map[*types.TypeName]string
	// within holds the hidden types that are being described, since they may refer to themselves.
	within []*types.TypeName
}

func goFacts(module string, public []*types.Package) facts {
	s := &goSurface{facts: facts{}, module: module, aliases: map[*types.TypeName]string{}}
	var exported []types.Object
	for _, pkg := range public {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				exported = append(exported, object)
			}
		}
	}
	slices.SortFunc(exported, func(a, b types.Object) int { return strings.Compare(s.name(a), s.name(b)) })
	for _, object := range exported {
		named, _ := types.Unalias(object.Type()).(*types.Named)
		if _, isType := object.(*types.TypeName); isType && named != nil && s.hidden(named) && named.TypeArgs().Len() == 0 && s.aliases[named.Obj()] == "" {
			s.aliases[named.Obj()] = s.name(object)
		}
	}
	for _, object := range exported {
		s.object(object)
	}
	return s.facts
}

// name leaves out the start of our module's path.
func (s *goSurface) name(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	path := object.Pkg().Path()
	if path == s.module {
		path = object.Pkg().Name()
	}
	return strings.TrimPrefix(path, s.module+"/") + "." + object.Name()
}

func (s *goSurface) hidden(t *types.Named) bool {
	pkg := t.Obj().Pkg()
	return pkg != nil && strings.HasPrefix(pkg.Path()+"/", s.module+"/") && (isInternal(pkg.Path()) || !t.Obj().Exported())
}

func (s *goSurface) object(object types.Object) {
	name := s.name(object)
	at := place{name, true}
	switch object := object.(type) {
	case *types.Const:
		value := object.Val().ExactString()
		if object.Val().Kind() == constant.String {
			value = strconv.Quote(constant.StringVal(object.Val()))
		}
		s.add(name, "const %s = %s", s.spell(object.Type(), at), value)
	case *types.Var:
		s.add(name, "var %s", s.spell(object.Type(), at))
	case *types.Func:
		s.add(name, "%s", s.spell(object.Type(), at))
	case *types.TypeName:
		named, _ := types.Unalias(object.Type()).(*types.Named)
		if named != nil && (named.Obj() == object || s.aliases[named.Obj()] == name) {
			s.definition(name, named)
		} else if alias, ok := object.Type().(*types.Alias); ok {
			s.add(name, "type%s = %s", s.typeParams(alias.TypeParams(), at), s.spell(alias, at))
		}
	}
}

func (s *goSurface) definition(name string, t *types.Named) {
	at := place{name, true}
	var kind string
	opaque := false
	switch under := t.Underlying().(type) {
	case *types.Struct:
		kind = "struct"
		s.fields(name, t)
		opaque = slices.ContainsFunc(slices.Collect(under.Fields()), func(f *types.Var) bool { return !f.Exported() })
	case *types.Interface:
		kind = s.interfaceKind(under, at)
	default:
		kind = s.spell(under, at)
	}
	s.add(name, "type%s %s", s.typeParams(t.TypeParams(), at), kind)

	onValue, onPointer := s.methods(name, t)
	// Nobody copies a handle, which would otherwise be barred from ever holding a slice.
	if handle := opaque && onPointer && !onValue; kind == "struct" && !handle && types.Comparable(t) {
		s.add(name, "comparable")
	}
}

// interfaceKind lists the methods of an interface that users can implement, so that one more is a change.
func (s *goSurface) interfaceKind(t *types.Interface, at place) string {
	if !t.IsMethodSet() {
		return s.spell(t, at)
	}
	var names []string
	for method := range t.Methods() {
		if !method.Exported() {
			return "sealed interface"
		}
		names = append(names, method.Name())
	}
	return fmt.Sprintf("interface {%s}", strings.Join(names, ", "))
}

// methods records those of t, with the promoted ones, and says what receivers they have.
func (s *goSurface) methods(name string, t *types.Named) (onValue, onPointer bool) {
	ofValue, all := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	if types.IsInterface(t) {
		all = ofValue
	}
	for method := range all.Methods() {
		if !method.Obj().Exported() {
			continue
		}
		kind, subject := "method", name+"."+method.Obj().Name()
		if ofValue.Lookup(nil, method.Obj().Name()) == nil {
			kind, onPointer = "pointer method", true
		} else {
			onValue = true
		}
		s.add(subject, "%s%s", kind, s.signature(method.Type().(*types.Signature), place{subject, true}))
	}
	return onValue, onPointer
}

// fields records every field that a selector on t reaches, through embedding too.
func (s *goSurface) fields(name string, t *types.Named) {
	for queue, i := []*types.Struct{t.Underlying().(*types.Struct)}, 0; i < len(queue); i++ {
		for n := range queue[i].NumFields() {
			field, tag := queue[i].Field(n), queue[i].Tag(n)
			kind, inner := "field", field.Type()
			if pointer, ok := types.Unalias(inner).(*types.Pointer); ok {
				inner = pointer.Elem()
			}
			if embedded, ok := inner.Underlying().(*types.Struct); ok && field.Embedded() && !slices.Contains(queue, embedded) {
				queue = append(queue, embedded)
			}
			if reached, _, _ := types.LookupFieldOrMethod(t, true, nil, field.Name()); !field.Exported() || reached != field {
				continue
			}
			if field.Embedded() {
				kind = "embedded " + kind
			}
			if i > 0 {
				kind = "promoted " + kind // which a composite literal cannot name
			}
			subject := name + "." + field.Name()
			s.add(subject, "%s %s %s", kind, s.spell(field.Type(), place{subject, true}), tag)
		}
	}
}
