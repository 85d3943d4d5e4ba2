//! Enums as fields.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Fields};

use crate::snake_case;

pub fn choice(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Data::Enum(data) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "a choice is an enum"));
    };
    if let Some(variant) = data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        return Err(Error::new_spanned(
            variant,
            "a choice's variants hold no data; put it in fields beside it",
        ));
    }
    let (ty, variants) =
        (&input.ident, data.variants.iter().map(|variant| &variant.ident).collect::<Vec<_>>());
    let first = variants.first().ok_or_else(|| Error::new_spanned(ty, "a choice needs a variant"))?;
    let names = variants.iter().map(|variant| snake_case(variant));
    let indices: Vec<_> = (0..variants.len() as u64).collect();
    Ok(quote! {
        const _: () = {
            use ::cellmesh::__private as __p;
            impl ::cellmesh::Scalar for #ty {
                fn scalar() -> __p::Scalar {
                    __p::Scalar::Enum(::std::vec![#(::std::string::String::from(#names)),*])
                }
                fn zero() -> Self {
                    Self::#first
                }
                fn put(&self, out: &mut ::std::vec::Vec<u8>) {
                    __p::put_varint(out, match self { #(Self::#variants => #indices),* });
                }
                fn take(reader: &mut __p::Reader<'_>) -> ::std::option::Option<Self> {
                    match reader.varint()? {
                        #(#indices => ::std::option::Option::Some(Self::#variants),)*
                        _ => ::std::option::Option::None,
                    }
                }
            }
        };
    })
}
