//! The `Row` derive of `weir-sdk`, which documents it.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Field, Fields, Lifetime, LitStr, parse_macro_input};

/// Makes a struct a row of an input or an output and, if it borrows nothing, a value of state.
#[proc_macro_derive(Row, attributes(row))]
pub fn derive_row(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(&parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn expand(input: &DeriveInput) -> syn::Result<TokenStream> {
    let fields = match &input.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => &data.fields,
        _ => return Err(Error::new_spanned(&input.ident, "a row is a struct with named fields")),
    };
    let borrowed = input.generics.lifetimes().next().map(|parameter| parameter.lifetime.clone());
    if input.generics.params.len() > usize::from(borrowed.is_some()) {
        return Err(Error::new_spanned(&input.generics, "a row takes at most one lifetime, and no type parameter"));
    }

    let name = &input.ident;
    let lifetime = borrowed.clone().unwrap_or_else(|| Lifetime::new("'row", Span::call_site()));
    let members: Vec<_> = fields.iter().map(|field| &field.ident).collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let names = fields.iter().map(field_name).collect::<syn::Result<Vec<_>>>()?;
    let positions: Vec<_> = (0..fields.len()).collect();
    let sdk = quote!(::weir_sdk::plumbing);

    let value = borrowed.is_none().then(|| {
        quote! {
            impl ::weir_sdk::Value for #name {
                fn value_type() -> #sdk::ValueType {
                    #sdk::ValueType::Row(<Self as ::weir_sdk::Row>::fields())
                }

                #[inline]
                fn encode(&self, out: &mut Vec<u8>) -> ::weir_sdk::Result<()> {
                    #(::weir_sdk::Field::pack(&self.#members, out)?;)*
                    Ok(())
                }

                #[inline]
                fn decode(mut bytes: &[u8]) -> ::weir_sdk::Result<Self> {
                    Ok(Self { #(#members: ::weir_sdk::Field::unpack(&mut bytes)?),* })
                }
            }
        }
    });
    Ok(quote! {
        impl<#lifetime> ::weir_sdk::Row<#lifetime> for #name<#borrowed> {
            fn fields() -> Vec<#sdk::FieldDescriptor> {
                vec![#(<#types as ::weir_sdk::Field>::describe(#names)),*]
            }

            #[inline]
            fn read(columns: &#lifetime [#sdk::Column], row: usize) -> ::weir_sdk::Result<Self> {
                Ok(Self { #(#members: #sdk::in_field(#names, ::weir_sdk::Field::read(&columns[#positions], row))?),* })
            }

            #[inline]
            fn write(&self, columns: &mut [#sdk::Column]) -> ::weir_sdk::Result<()> {
                #(#sdk::in_field(#names, ::weir_sdk::Field::write(&self.#members, &mut columns[#positions]))?;)*
                Ok(())
            }
        }

        #value
    })
}

/// The field's own name, or what `#[row(name = "…")]` or `#[row(payload)]` makes it.
fn field_name(field: &Field) -> syn::Result<String> {
    let mut name = field.ident.as_ref().map(|ident| ident.unraw().to_string()).unwrap_or_default();
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("row")) {
        attribute.parse_nested_meta(|option| {
            name = match option.path.require_ident()?.to_string().as_str() {
                "name" => option.value()?.parse::<LitStr>()?.value(),
                "payload" => String::new(),
                _ => return Err(option.error("expected `name = \"…\"` or `payload`")),
            };
            Ok(())
        })?;
    }
    Ok(name)
}
