//! A struct's fields: their attributes, and the code that reads and writes them by tag.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Expr, Ident, LitStr, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    Position,
    Group,
}

#[derive(Clone)]
pub struct Field {
    pub ident: Ident,
    pub ty: Type,
    pub role: Role,
    pub audience: Option<Ident>,
    pub step: Option<Expr>,
    angle: bool,
    bits: Option<Expr>,
    /// The name that its tag derives from.
    tag_name: String,
    /// Whether it is `#[doc(hidden)]`, as it then is for those who see it.
    pub is_hidden: bool,
}

/// Reads a struct's fields. `prefix` goes before the names that their tags derive from.
pub fn parse(input: &DeriveInput, prefix: &str) -> syn::Result<Vec<Field>> {
    match &input.data {
        _ if !input.generics.params.is_empty() => {
            Err(Error::new_spanned(&input.generics, "this cannot be generic"))
        }
        Data::Struct(data) => data.fields.iter().map(|field| parse_field(field, prefix)).collect(),
        _ => Err(Error::new_spanned(&input.ident, "this must be a struct")),
    }
}

fn parse_field(source: &syn::Field, prefix: &str) -> syn::Result<Field> {
    let ident = source.ident.clone().ok_or_else(|| Error::new_spanned(source, "every field needs a name"))?;
    let tag_name = format!("{prefix}{}", ident.unraw());
    let ty = source.ty.clone();
    let mut field = Field {
        ident,
        ty,
        role: Role::Plain,
        audience: None,
        step: None,
        angle: false,
        bits: None,
        tag_name,
        is_hidden: source.attrs.iter().any(|it| {
            it.path().is_ident("doc") && it.parse_args::<Ident>().is_ok_and(|word| word == "hidden")
        }),
    };
    let mut has_was = false;
    for attribute in source.attrs.iter().filter(|attribute| attribute.path().is_ident("field")) {
        attribute.parse_nested_meta(|meta| {
            let audience = |name: &str| Some(Ident::new(name, meta.path.span()));
            match &*meta.path.require_ident()?.to_string() {
                "owner" | "server" | "private" if field.audience.is_some() => {
                    return Err(meta.error("a field has one of `owner`, `server` and `private`"));
                }
                "position" | "group" if field.role != Role::Plain => {
                    return Err(meta.error("a field is a position or a group, and not both"));
                }
                "owner" => field.audience = audience("Owner"),
                "server" => field.audience = audience("Server"),
                "private" => field.audience = audience("Private"),
                "position" => field.role = Role::Position,
                "group" => field.role = Role::Group,
                "angle" => field.angle = true,
                "step" => field.step = Some(meta.value()?.parse()?),
                "bits" => field.bits = Some(meta.value()?.parse()?),
                "was" => (has_was, field.tag_name) = (true, format!("{prefix}{}", meta.value()?.parse::<LitStr>()?.value())),
                _ => {
                    return Err(meta.error(
                        "expected `position`, `group`, `owner`, `server`, `private`, `step`, `angle`, `bits` or `was`",
                    ));
                }
            }
            Ok(())
        })?;
    }
    let is_refined = field.angle || field.bits.is_some();
    let problem = match field.role {
        Role::Position if is_refined || has_was || field.audience.is_some() => "a position takes only `step`",
        Role::Group if is_refined || has_was || field.audience.is_some() || field.step.is_some() => {
            "a group takes no other attribute: put them on the group's own fields"
        }
        Role::Plain if is_refined && field.step.is_some() => "`step` does not go with `angle` or `bits`",
        _ => return Ok(field),
    };
    Err(Error::new_spanned(source, problem))
}

impl Field {
    fn tag(&self) -> TokenStream {
        let name = &self.tag_name;
        quote!(const { __p::Tag::of(#name) })
    }

    fn audience(&self) -> TokenStream {
        self.audience.as_ref().map_or(quote!(__p::Audience::Everyone), |name| quote!(__p::Audience::#name))
    }

    /// Whether other entities read it.
    pub fn is_ghosted(&self) -> bool {
        self.audience.as_ref().is_none_or(|name| name == "Server")
    }

    fn describe(&self) -> TokenStream {
        let (ty, tag, audience, name) =
            (&self.ty, self.tag(), self.audience(), self.ident.unraw().to_string());
        let described = match (&self.step, self.angle, &self.bits) {
            (Some(step), ..) => quote_spanned!(ty.span()=> __p::stepped::<#ty>(#step)),
            (_, true, Some(bits)) => quote_spanned!(ty.span()=> __p::angle::<#ty>(#bits)),
            (_, true, None) => quote_spanned!(ty.span()=> __p::angle::<#ty>(__p::ANGLE_BITS)),
            (_, _, Some(bits)) => quote_spanned!(ty.span()=> __p::rotation::<#ty>(#bits)),
            _ => quote_spanned!(ty.span()=> <#ty as ::cellmesh::Field>::describe()),
        };
        quote!(fields.push(__p::Field { tag: #tag, name: #name.into(), audience: #audience, ty: #described });)
    }
}

/// Implements `Fields` for a struct with these fields.
pub fn implement(ty: &Ident, fields: &[Field]) -> TokenStream {
    let (mut describe, mut blank, mut read, mut write, mut write_all) =
        (vec![], vec![], vec![], vec![], vec![]);
    let mut position = TokenStream::new();
    for field @ Field { ident, ty, .. } in fields {
        let (tag, audience) = (field.tag(), field.audience());
        match field.role {
            Role::Plain => {
                let push = quote!(__p::push_field(record, #tag, #audience, &self.#ident););
                describe.push(field.describe());
                blank.push(quote_spanned!(ty.span()=> #ident: <#ty as ::cellmesh::Field>::blank()));
                read.push(quote!(if tag == #tag { return __p::read_field(&mut self.#ident, value); }));
                write.push(quote!(if tag == #tag { #push return true; }));
                write_all.push(push);
            }
            Role::Group => {
                describe.push(quote!(<#ty as __p::Fields>::describe(fields);));
                blank.push(quote!(#ident: __p::Fields::blank()));
                read.push(quote!(__p::Fields::read_field(&mut self.#ident, tag, value);));
                write.push(quote!(if __p::Fields::write_field(&self.#ident, tag, record) { return true; }));
                write_all.push(quote!(__p::Fields::write_all(&self.#ident, record);));
            }
            Role::Position => {
                blank.push(quote!(#ident: ::std::default::Default::default()));
                position = quote_spanned! {ty.span()=>
                    fn position(&self) -> ::std::option::Option<::cellmesh::DVec3> {
                        ::std::option::Option::Some(::cellmesh::Position::to_space(self.#ident))
                    }
                    fn set_position(&mut self, at: ::cellmesh::DVec3) {
                        self.#ident = ::cellmesh::Position::from_space(at);
                    }
                };
            }
        }
    }
    quote! {
        #[allow(unused_variables, reason = "a struct may have no fields")]
        #[doc(hidden)]
        impl __p::Fields for #ty {
            fn describe(fields: &mut ::std::vec::Vec<__p::Field>) { #(#describe)* }
            fn blank() -> Self { Self { #(#blank),* } }
            fn read_field(&mut self, tag: __p::Tag, value: &[u8]) { #(#read)* }
            fn write_field(&self, tag: __p::Tag, record: &mut ::std::vec::Vec<u8>) -> bool { #(#write)* false }
            fn write_all(&self, record: &mut ::std::vec::Vec<u8>) { #(#write_all)* }
            #position
        }
    }
}
