//! Prints a linked module with the author's names and line marks.
//!
//! wesl prints a syntax tree with no map, but the tree has its spans. So each declaration is printed
//! and parsed again, and the two trees, which have one shape, pair each printed place with its source.

use std::collections::{HashMap, HashSet};

use kernelsmith_config::plan::MappedText;
use kernelsmith_model::SortedSet;
use wesl::syntax::{
    Attributes, CompoundStatement, Expression, ExpressionNode, GlobalDeclaration,
    GlobalDeclarationNode, Ident, Statement, StatementNode, TranslationUnit,
};
use wesl::{CompileResult, SourceMap};

use super::modules::{LoadedModule, Modules};
use crate::tokens::Tokens;

pub(super) fn marked(
    CompileResult { syntax, sourcemap, .. }: CompileResult,
    modules: &Modules<'_>,
) -> String {
    let all = modules.loaded();
    let mut declarations = Vec::new();
    let mut imported = Vec::new();
    for declaration in &syntax.global_declarations {
        let name = name_of(declaration);
        let origin = name.as_ref().and_then(|it| sourcemap.get_decl(&it.name()));
        let module = match (origin, name) {
            (Some((path, own)), Some(name)) => {
                imported.push((name, own));
                all.iter().find(|it| it.path == *path)
            }
            (_, Some(_)) => all.first(),
            // A `const_assert` has no name to tell its module by.
            (_, None) => all.iter().find(|it| is_assertion_at(declaration, &it.text)),
        };
        declarations.extend(module.or(all.first()).map(|module| (module, declaration)));
    }
    restore_names(&syntax, imported);
    // wesl's order depends on addresses in memory.
    declarations.sort_by_cached_key(|(module, it)| (module.path.to_string(), it.span().start));

    let mut text = MappedText::new();
    let directives: SortedSet<_> =
        syntax.global_directives.iter().map(ToString::to_string).collect();
    for (directive, root) in directives.iter().zip(all.first().into_iter().cycle()) {
        text.push(directive, &root.file, 1);
    }
    for (module, declaration) in declarations {
        push_declaration(&mut text, declaration, module);
    }
    String::from(text) + "\n"
}

fn name_of(declaration: &GlobalDeclaration) -> Option<Ident> {
    match declaration {
        GlobalDeclaration::Declaration(it) => Some(it.ident.clone()),
        GlobalDeclaration::TypeAlias(it) => Some(it.ident.clone()),
        GlobalDeclaration::Struct(it) => Some(it.ident.clone()),
        GlobalDeclaration::Function(it) => Some(it.ident.clone()),
        GlobalDeclaration::Void | GlobalDeclaration::ConstAssert(_) => None,
    }
}

fn is_assertion_at(declaration: &GlobalDeclarationNode, text: &str) -> bool {
    text.get(declaration.span().range())
        .is_some_and(|it| it.contains("const_assert") && it.ends_with(';'))
}

/// Gives each imported item its own name back, in place of `package_lights_Light`, if nothing else
/// in the module has that name. The host sees those names in types, bindings and overrides.
fn restore_names(syntax: &TranslationUnit, imported: Vec<(Ident, &str)>) {
    // A member's name is in a scope of its own.
    let mut without_members = syntax.clone();
    for declaration in &mut without_members.global_declarations {
        if let GlobalDeclaration::Struct(record) = declaration.node_mut() {
            record.members.iter_mut().for_each(|member| member.ident = Ident::new("_".to_owned()));
        }
    }
    let printed = without_members.to_string();
    let Tokens(tokens) = Tokens::of(&printed);
    let taken: HashSet<_> =
        tokens.windows(2).filter(|pair| pair[0].1 != ".").map(|pair| pair[1].1).collect();
    let mut claims = HashMap::<_, usize>::new();
    for (_, own) in &imported {
        *claims.entry(*own).or_default() += 1;
    }
    for (mut name, own) in imported {
        if claims[own] == 1 && !taken.contains(own) {
            name.rename(own.to_owned());
        }
    }
}

/// Starts a new line wherever the source does, so that each line has one place.
fn push_declaration(
    text: &mut MappedText,
    declaration: &GlobalDeclarationNode,
    module: &LoadedModule,
) {
    let printed = declaration.to_string();
    let reparsed = printed.parse::<TranslationUnit>().ok();
    let reparsed = reparsed.as_ref().and_then(|it| it.global_declarations.first());
    let written = Places::of(declaration, &module.text);
    let in_print =
        reparsed.map(|it| Places::of(it, &printed)).filter(|it| it.len() == written.len());
    let span = declaration.span().range();
    let pairs =
        in_print.into_iter().flatten().zip(written).filter(|(_, source)| span.contains(source));

    let line_ends: Vec<_> = module.text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of =
        |at| u32::try_from(line_ends.partition_point(|end| *end < at) + 1).unwrap_or(u32::MAX);
    let mut start = 0;
    let mut line = line_of(span.start);
    for (at, next_line) in
        pairs.map(|(at, source)| (at, line_of(source))).chain([(printed.len(), 0)])
    {
        if next_line == line || at < start {
            continue;
        }
        // The indentation before a place goes with it.
        let end = printed[..at].trim_end_matches(' ').len().max(start);
        for piece in printed[start..end].lines().filter(|piece| !piece.trim().is_empty()) {
            text.push(piece, &module.file, line);
        }
        (start, line) = (end, next_line);
    }
}

/// Where the members, statements and expressions of a declaration start, in the order of the text.
#[derive(Default)]
struct Places(Vec<usize>);

impl Places {
    fn of(declaration: &GlobalDeclarationNode, text: &str) -> Vec<usize> {
        let mut places = Self::default();
        match declaration.node() {
            GlobalDeclaration::Declaration(it) => {
                places.keyword(declaration, &it.attributes, text);
                places.expressions(&it.initializer);
            }
            GlobalDeclaration::Struct(it) => {
                places.0.extend(it.members.iter().map(|member| member.span().start));
            }
            GlobalDeclaration::Function(it) => {
                places.keyword(declaration, &it.attributes, text);
                let attributes = it.parameters.iter().flat_map(|parameter| &parameter.attributes);
                places.0.extend(attributes.map(|attribute| attribute.span().start));
                places.block(&it.body);
            }
            GlobalDeclaration::ConstAssert(it) => places.expression(&it.expression),
            GlobalDeclaration::Void | GlobalDeclaration::TypeAlias(_) => {}
        }
        places.0
    }

    /// The `fn` or `var` after a declaration's attributes.
    fn keyword(
        &mut self,
        declaration: &GlobalDeclarationNode,
        attributes: &Attributes,
        text: &str,
    ) {
        let start = attributes.last().map_or(declaration.span().start, |it| it.span().end);
        let rest = text.get(start..).unwrap_or_default();
        self.0.push(start + rest.len() - rest.trim_start().len());
    }

    fn block(&mut self, block: &CompoundStatement) {
        self.statements(&block.statements);
    }

    fn statements<'s>(&mut self, all: impl IntoIterator<Item = &'s StatementNode>) {
        for statement in all.into_iter().filter(|it| !matches!(it.node(), Statement::Void)) {
            self.0.push(statement.span().start);
            self.parts(statement);
        }
    }

    fn parts(&mut self, statement: &Statement) {
        match statement {
            Statement::Compound(it) => self.block(it),
            Statement::Assignment(it) => self.expressions([&it.lhs, &it.rhs]),
            Statement::If(it) => {
                self.expression(&it.if_clause.expression);
                self.block(&it.if_clause.body);
                for clause in &it.else_if_clauses {
                    self.expression(&clause.expression);
                    self.block(&clause.body);
                }
                it.else_clause.iter().for_each(|clause| self.block(&clause.body));
            }
            Statement::Switch(it) => {
                self.expression(&it.expression);
                it.clauses.iter().for_each(|clause| self.block(&clause.body));
            }
            Statement::Loop(it) => {
                self.block(&it.body);
                if let Some(continuing) = &it.continuing {
                    self.block(&continuing.body);
                    self.expressions(continuing.break_if.as_ref().map(|it| &it.expression));
                }
            }
            Statement::For(it) => {
                self.statements(&it.initializer);
                self.expressions(&it.condition);
                self.statements(&it.update);
                self.block(&it.body);
            }
            Statement::While(it) => {
                self.expression(&it.condition);
                self.block(&it.body);
            }
            Statement::Return(it) => self.expressions(&it.expression),
            Statement::FunctionCall(it) => self.expressions(&it.call.arguments),
            Statement::ConstAssert(it) => self.expression(&it.expression),
            Statement::Declaration(it) => self.expressions(&it.initializer),
            _ => {}
        }
    }

    fn expressions<'e>(&mut self, all: impl IntoIterator<Item = &'e ExpressionNode>) {
        all.into_iter().for_each(|expression| self.expression(expression));
    }

    fn expression(&mut self, expression: &ExpressionNode) {
        self.0.push(expression.span().start);
        match expression.node() {
            Expression::Parenthesized(it) => self.expression(&it.expression),
            Expression::NamedComponent(it) => self.expression(&it.base),
            Expression::Indexing(it) => self.expressions([&it.base, &it.index]),
            Expression::Unary(it) => self.expression(&it.operand),
            Expression::Binary(it) => self.expressions([&it.left, &it.right]),
            Expression::FunctionCall(it) => self.expressions(&it.arguments),
            Expression::Literal(_) | Expression::TypeOrIdentifier(_) => {}
        }
    }
}
