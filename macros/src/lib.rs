//! The `#[trace]` attribute. Use it as `traceme::trace`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Ident, ItemFn, LitStr, Token, parse_macro_input, parse_quote};

/// What `trace_me!` takes, but with the name optional.
struct Arguments {
    options: TokenStream,
    name: Option<LitStr>,
    rest: TokenStream,
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = TokenStream::new();
        while input.peek(Ident) && input.peek2(Token![:]) {
            let (key, _, value): (Ident, Token![:], Expr) = (input.parse()?, input.parse()?, input.parse()?);
            options.extend(quote!(#key: #value,));
            input.parse::<Option<Token![,]>>()?;
        }
        let is_name = input.peek(LitStr) && !input.peek2(Token![=]);
        let name = is_name.then(|| input.parse()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        Ok(Self { options, name, rest: input.parse()? })
    }
}

#[proc_macro_attribute]
pub fn trace(arguments: proc_macro::TokenStream, item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let Arguments { options, name, rest } = parse_macro_input!(arguments);
    let mut function = parse_macro_input!(item as ItemFn);
    let signature = &function.sig;
    if let Some(keyword) = signature.constness {
        return syn::Error::new(keyword.span, "a `const fn` cannot be traced").into_compile_error().into();
    }
    let name = name.unwrap_or_else(|| LitStr::new(&signature.ident.unraw().to_string(), signature.ident.span()));
    let event = quote!(#options #name, #rest);
    function.block.stmts.insert(0, parse_quote!(::traceme::trace_me!(#event);));
    quote!(#function).into()
}
