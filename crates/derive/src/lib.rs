//! Internal to cellmesh: the derive macros. Use them through the `cellmesh` crate, which documents them.

mod choice;
mod fields;
mod items;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

fn expand(
    input: TokenStream,
    derive: fn(&DeriveInput) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    derive(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a struct a kind of entity. The trait of the same name lists the attributes.
#[proc_macro_derive(Entity, attributes(entity, field))]
pub fn entity(input: TokenStream) -> TokenStream {
    expand(input, items::entity)
}

/// Makes a struct a group of fields that several kinds can share.
#[proc_macro_derive(Group, attributes(group, field))]
pub fn group(input: TokenStream) -> TokenStream {
    expand(input, items::group)
}

/// Makes a struct a message or an input.
#[proc_macro_derive(Message, attributes(message, field))]
pub fn message(input: TokenStream) -> TokenStream {
    expand(input, items::message)
}

/// Makes an enum without data a type of field. Its first variant is its blank value.
#[proc_macro_derive(Choice)]
pub fn choice(input: TokenStream) -> TokenStream {
    expand(input, choice::choice)
}

/// `HitPoints` as `hit_points`.
fn snake_case(ident: &syn::Ident) -> String {
    let mut name = String::new();
    let mut after_lowercase = false;
    for letter in syn::ext::IdentExt::unraw(ident).to_string().chars() {
        name.extend((letter.is_uppercase() && after_lowercase).then_some('_'));
        name.extend(letter.to_lowercase());
        after_lowercase = !letter.is_uppercase() && letter != '_';
    }
    name
}
