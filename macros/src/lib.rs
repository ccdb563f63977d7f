//! The `#[trace]` attribute. Use it as `traceme::trace`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, ItemFn, LitStr, ReturnType, Stmt, Token, Type, parse_macro_input, parse_quote};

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
    if signature.asyncness.is_some() {
        let (hint, statements) = (return_type_hint(&signature.output), &function.block.stmts);
        let body = traced(&event, quote!(async move { #hint #(#statements)* }));
        function.block.stmts = vec![Stmt::Expr(parse_quote!(#body.await), None)];
    } else if let Some(future) = returned_async_block(&mut function.block.stmts) {
        let body = traced(&event, quote!(#future));
        *future = parse_quote!(#body);
    } else {
        function.block.stmts.insert(0, parse_quote!(::traceme::trace_me!(#event);));
    }
    quote!(#function).into()
}

fn traced(event: &TokenStream, future: TokenStream) -> TokenStream {
    quote!(::traceme::Task::wrap(::traceme::trace_task!(#event), #future))
}

/// An `async` block has no written return type, which `return` needs to coerce to. This gives it one.
fn return_type_hint(output: &ReturnType) -> Option<TokenStream> {
    struct InferOpaque;
    impl VisitMut for InferOpaque {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                // Neither can be written in an expression.
                Type::ImplTrait(_) | Type::Never(_) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    let ReturnType::Type(_, ty) = output else { return None };
    let mut ty = ty.clone();
    InferOpaque.visit_type_mut(&mut ty);
    Some(quote! {
        if let ::core::option::Option::Some(never) = ::core::option::Option::None::<#ty> {
            #[allow(unreachable_code)]
            return never;
        }
    })
}

/// The block in a body that ends in `async {}`, `Box::pin(async {})` or `async {}.boxed()`.
fn returned_async_block(statements: &mut [Stmt]) -> Option<&mut Expr> {
    let Stmt::Expr(last, None) = statements.last_mut()? else { return None };
    let is_pin = |function: &Expr| matches!(function, Expr::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == "pin"));
    let is_boxed = matches!(last, Expr::MethodCall(call) if call.method == "boxed" || call.method == "boxed_local");
    let future = match last {
        Expr::MethodCall(call) => is_boxed.then_some(&mut *call.receiver)?,
        Expr::Call(call) => call.args.first_mut().filter(|_| is_pin(&call.func))?,
        other => other,
    };
    matches!(future, Expr::Async(_)).then_some(future)
}
