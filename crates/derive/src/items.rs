//! Entities, groups and messages.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Error, Expr, LitStr, parse_quote};

use crate::fields::{self, Field, Role};
use crate::snake_case;

/// The name in an item's own attribute, and its numbers, which must be among `numbers`.
fn options(
    input: &DeriveInput,
    attribute: &str,
    numbers: &[&str],
) -> syn::Result<(String, Vec<Option<Expr>>)> {
    let (mut name, mut values) = (snake_case(&input.ident), vec![None; numbers.len()]);
    for found in input.attrs.iter().filter(|found| found.path().is_ident(attribute)) {
        found.parse_nested_meta(|meta| {
            match numbers.iter().position(|number| meta.path.is_ident(number)) {
                Some(index) => values[index] = Some(meta.value()?.parse()?),
                None if meta.path.is_ident("name") => name = meta.value()?.parse::<LitStr>()?.value(),
                None => {
                    return Err(
                        meta.error(format!("expected one of: {}", [&["name"], numbers].concat().join(", ")))
                    );
                }
            }
            Ok(())
        })?;
    }
    Ok((name, values))
}

fn forbid(fields: &[Field], is_wrong: impl Fn(&Field) -> bool, problem: &str) -> syn::Result<()> {
    fields
        .iter()
        .find(|field| is_wrong(field))
        .map_or(Ok(()), |field| Err(Error::new_spanned(&field.ident, problem)))
}

/// What entities and groups share: the struct that others read them as, and `State`.
fn state(
    input: &DeriveInput,
    fields: &[Field],
    tag_name: &str,
    name: &str,
    rest: TokenStream,
) -> TokenStream {
    let (ty, visibility, seen) = (&input.ident, &input.vis, format_ident!("{}Seen", input.ident));
    let mut ghosted: Vec<_> = fields.iter().filter(|field| field.is_ghosted()).cloned().collect();
    for Field { ty, .. } in ghosted.iter_mut().filter(|field| field.role == Role::Group) {
        *ty = parse_quote!(<#ty as ::cellmesh::State>::Seen);
    }
    let (idents, types) = (ghosted.iter().map(|field| &field.ident), ghosted.iter().map(|field| &field.ty));
    let docs = ghosted.iter().map(|field| {
        if field.is_hidden { quote!(#[doc(hidden)]) } else { quote!(#[doc = "The field of this name."]) }
    });
    let (own_fields, seen_fields) = (fields::implement(ty, fields), fields::implement(&seen, &ghosted));
    let doc = format!("A [`{ty}`] as other entities read it: without its `owner` and `private` fields.");
    quote! {
        #[doc = #doc]
        #[non_exhaustive]
        #visibility struct #seen { #(#docs #visibility #idents: #types),* }

        const _: () = {
            use ::cellmesh::__private as __p;
            #own_fields
            #seen_fields
            impl ::cellmesh::State for #ty {
                type Seen = #seen;
                const TAG: __p::Tag = __p::Tag::of(#tag_name);
                const NAME: &'static str = #name;
            }
            #rest
        };
    }
}

pub fn entity(input: &DeriveInput) -> syn::Result<TokenStream> {
    let (name, numbers) = options(input, "entity", &["sense", "max_speed", "radius"])?;
    let (ty, fields) = (&input.ident, fields::parse(input, "")?);
    let mut positions = fields.iter().filter(|field| field.role == Role::Position);
    let body = match (positions.next(), positions.next(), numbers.iter().flatten().next()) {
        (_, Some(second), _) => return Err(Error::new_spanned(&second.ident, "an entity has one position")),
        (None, _, Some(number)) => {
            let problem = "this needs a `#[field(position)]`: an entity without one is world-wide";
            return Err(Error::new_spanned(number, problem));
        }
        (None, ..) => quote!(::std::option::Option::None),
        (Some(Field { ty, step, .. }), ..) => {
            let or = |given: &Option<Expr>, default| {
                given.as_ref().map_or(default, |value| quote!(f64::from(#value)))
            };
            let [sense, max_speed, radius] = [0, 1, 2].map(|index| or(&numbers[index], quote!(0.0)));
            let step = or(step, quote!(__p::POSITION_STEP));
            quote!(::std::option::Option::Some(__p::Body {
                flat: <#ty as ::cellmesh::Position>::FLAT,
                step: #step,
                sense: #sense,
                max_speed: #max_speed,
                solid: __p::Solid::ball(#radius),
                turned_by: ::std::option::Option::None,
            }))
        }
    };
    let groups = fields.iter().filter(|field| field.role == Role::Group).map(|field| &field.ty);
    let rest = quote! {
        impl ::cellmesh::Entity for #ty {
            fn body() -> ::std::option::Option<__p::Body> { #body }
            fn groups() -> ::std::vec::Vec<__p::Tag> { ::std::vec![#(__p::group_tag::<#groups>()),*] }
        }
    };
    Ok(state(input, &fields, &name, &name, rest))
}

pub fn group(input: &DeriveInput) -> syn::Result<TokenStream> {
    let (ty, (name, _)) = (&input.ident, options(input, "group", &[])?);
    // The dot keeps a group's tags apart from those of a kind, or a kind's own fields, with the same names.
    let prefix = format!("{name}.");
    let fields = fields::parse(input, &prefix)?;
    forbid(&fields, |field| field.role != Role::Plain, "a group holds neither a position nor another group")?;
    Ok(state(input, &fields, &prefix, &name, quote!(impl ::cellmesh::Group for #ty {})))
}

pub fn message(input: &DeriveInput) -> syn::Result<TokenStream> {
    let (ty, (name, _), fields) = (&input.ident, options(input, "message", &[])?, fields::parse(input, "")?);
    let is_for_entities = |field: &Field| field.role != Role::Plain || field.audience.is_some();
    forbid(
        &fields,
        is_for_entities,
        "this attribute is for entities: a message is read whole by its target",
    )?;
    let implementation = fields::implement(ty, &fields);
    Ok(quote! {
        const _: () = {
            use ::cellmesh::__private as __p;
            #implementation
            impl ::cellmesh::Message for #ty {
                const TAG: __p::Tag = __p::Tag::of(#name);
                const NAME: &'static str = #name;
            }
        };
    })
}
