//! An `async fn`, whose body becomes an `async` block in a task.
//!
//! A block takes only the variables that it uses, and drops them in the order in which it first names them. So it names
//! every parameter, the last first. A parameter that is a pattern must be declared again, and as the block's own
//! variables are dropped before those that it took, so must each after it. That takes room in the future.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Ident, ItemFn, Pat, PatIdent, PatType, ReturnType, Stmt, Type, parse_quote};

pub fn trace(function: &mut ItemFn, library: &TokenStream, event: &TokenStream) {
    let mut namings = Vec::new();
    let mut declarations = TokenStream::new();
    for (index, parameter) in function.sig.inputs.iter_mut().enumerate() {
        match parameter {
            FnArg::Receiver(receiver) => {
                let this = &receiver.self_token;
                namings.push(quote!(let _ = &#this;));
            }
            FnArg::Typed(parameter) => match &*parameter.pat {
                Pat::Ident(PatIdent { by_ref: None, subpat: None, ident, .. }) if declarations.is_empty() => {
                    // Naming it is a use.
                    parameter.attrs.retain(|attribute| !attribute.path().is_ident("expect"));
                    let conditions = parameter.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
                    namings.push(quote!(#(#conditions)* #[allow(clippy::used_underscore_binding)] let _ = &#ident;));
                }
                _ => declarations.extend(declare_again(parameter, index, event)),
            },
        }
    }
    namings.reverse();
    let output = output_type(&function.sig.output);
    let body = &function.block;
    let result = Ident::new("result", Span::mixed_site());
    let future = quote!(async move {
        // A block has no written return type, which `return` needs to coerce to. This gives it one.
        if let ::core::option::Option::Some(#result) = ::core::option::Option::None::<#output> {
            #[allow(unreachable_code)]
            return #result;
        }
        #(#namings)*
        #declarations
        #[allow(unused_braces, clippy::let_unit_value, clippy::diverging_sub_expression)]
        let #result: #output = #body;
        #[allow(unreachable_code)]
        #result
    });
    let traced = parse_quote!(#library::Task::__wrap_and_poll(#library::trace_task!(#event), #future).await);
    function.block.stmts = vec![Stmt::Expr(traced, None)];
}

fn declare_again(parameter: &mut PatType, index: usize, event: &TokenStream) -> TokenStream {
    let conditions = parameter
        .attrs
        .iter()
        .filter(|attribute| ["cfg", "allow", "expect"].iter().any(|name| attribute.path().is_ident(name)));
    let attributes = quote!(#(#conditions)*);
    parameter.attrs.retain(|attribute| !attribute.path().is_ident("expect"));
    let mut variables = Variables(Vec::new());
    variables.visit_pat_mut(&mut parameter.pat.clone());
    let is_one_variable = matches!(&*parameter.pat, Pat::Ident(PatIdent { by_ref: None, subpat: None, .. }));
    let is_in_event = variables.0.iter().any(|variable| mentions(event.clone(), &variable.ident));
    if !is_one_variable && !is_in_event {
        // Taken apart inside the block, so that what the pattern leaves out is dropped there too.
        let whole = format_ident!("parameter_{index}", span = Span::mixed_site());
        let pattern = std::mem::replace(&mut *parameter.pat, parse_quote!(#whole));
        let is_borrowed_mutably =
            variables.0.iter().any(|variable| variable.by_ref.is_some() && variable.mutability.is_some());
        let mutability = is_borrowed_mutably.then(|| quote!(mut));
        return quote!(#attributes let #mutability #whole = #whole; #attributes let #pattern = #whole;);
    }
    if variables.0.iter().any(|variable| variable.mutability.is_some()) {
        parameter.attrs.push(parse_quote!(#[allow(unused_mut)]));
    }
    let allowance = is_in_event.then(|| quote!(#[allow(unused_variables)]));
    let mut declarations = TokenStream::new();
    for PatIdent { by_ref, mutability, ident, .. } in variables.0 {
        let mutability = mutability.filter(|_| by_ref.is_none());
        declarations.extend(quote! {
            #attributes #allowance #[allow(clippy::redundant_locals, clippy::used_underscore_binding)]
            let #mutability #ident = #ident;
        });
    }
    declarations
}

/// The variables that a pattern declares, in order.
struct Variables(Vec<PatIdent>);

impl VisitMut for Variables {
    fn visit_pat_ident_mut(&mut self, variable: &mut PatIdent) {
        self.0.push(variable.clone());
        visit_mut::visit_pat_ident_mut(self, variable);
    }
}

/// A literal counts if it has the name in it, as a format string may.
fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Literal(literal) => {
            let text = literal.to_string();
            text.contains(&format!("{{{name}")) || text.contains(&format!("{name}$"))
        }
        TokenTree::Punct(_) => false,
    })
}

/// The function's return type, as far as it can be written in its body.
fn output_type(output: &ReturnType) -> Type {
    struct InferOpaque;

    impl VisitMut for InferOpaque {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(_) | Type::Never(_) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }

    let ReturnType::Type(_, ty) = output else { return parse_quote!(()) };
    let mut ty = (**ty).clone();
    InferOpaque.visit_type_mut(&mut ty);
    ty
}
