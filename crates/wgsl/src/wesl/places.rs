//! Where the members, statements and expressions of a declaration start, in the order of the text.

use wesl::syntax::{
    Attributes, CompoundStatement, Expression, ExpressionNode, GlobalDeclaration,
    GlobalDeclarationNode, Statement, StatementNode, TranslationUnit,
};

/// The offsets in `text`, which `declaration` was parsed from.
pub(super) fn of(declaration: &GlobalDeclarationNode, text: &str) -> Vec<usize> {
    let mut places = Places(Vec::new());
    match declaration.node() {
        GlobalDeclaration::Declaration(variable) => {
            places.keyword(declaration, &variable.attributes, text);
            places.expressions(variable.initializer.as_slice());
        }
        GlobalDeclaration::Struct(record) => {
            for member in &record.members {
                places.0.push(member.span().start);
            }
        }
        GlobalDeclaration::Function(function) => {
            places.keyword(declaration, &function.attributes, text);
            for parameter in &function.parameters {
                for attribute in &parameter.attributes {
                    places.0.push(attribute.span().start);
                }
            }
            places.block(&function.body);
        }
        GlobalDeclaration::ConstAssert(assertion) => places.expression(&assertion.expression),
        GlobalDeclaration::Void | GlobalDeclaration::TypeAlias(_) => {}
    }
    places.0
}

/// The offsets in the text of one declaration. There are none if it does not parse.
pub(super) fn of_printed(text: &str) -> Vec<usize> {
    if let Ok(parsed) = text.parse::<TranslationUnit>()
        && let Some(declaration) = parsed.global_declarations.first()
    {
        return of(declaration, text);
    }
    Vec::new()
}

struct Places(Vec<usize>);

impl Places {
    /// The `fn` or `var` after a declaration's attributes.
    fn keyword(
        &mut self,
        declaration: &GlobalDeclarationNode,
        attributes: &Attributes,
        text: &str,
    ) {
        let start = attributes.last().map_or(declaration.span().start, |last| last.span().end);
        let rest = text.get(start..).unwrap_or_default();
        self.0.push(start + rest.len() - rest.trim_start().len());
    }

    fn block(&mut self, block: &CompoundStatement) {
        self.statements(&block.statements);
    }

    fn statements(&mut self, statements: &[StatementNode]) {
        for statement in statements {
            if !matches!(statement.node(), Statement::Void) {
                self.0.push(statement.span().start);
                self.parts(statement);
            }
        }
    }

    fn parts(&mut self, statement: &Statement) {
        match statement {
            Statement::Compound(block) => self.block(block),
            Statement::Assignment(assignment) => {
                self.expression(&assignment.lhs);
                self.expression(&assignment.rhs);
            }
            Statement::If(branches) => {
                self.expression(&branches.if_clause.expression);
                self.block(&branches.if_clause.body);
                for clause in &branches.else_if_clauses {
                    self.expression(&clause.expression);
                    self.block(&clause.body);
                }
                if let Some(clause) = &branches.else_clause {
                    self.block(&clause.body);
                }
            }
            Statement::Switch(switch) => {
                self.expression(&switch.expression);
                for clause in &switch.clauses {
                    self.block(&clause.body);
                }
            }
            Statement::Loop(plain_loop) => {
                self.block(&plain_loop.body);
                if let Some(continuing) = &plain_loop.continuing {
                    self.block(&continuing.body);
                    if let Some(break_if) = &continuing.break_if {
                        self.expression(&break_if.expression);
                    }
                }
            }
            Statement::For(for_loop) => {
                self.statements(for_loop.initializer.as_slice());
                self.expressions(for_loop.condition.as_slice());
                self.statements(for_loop.update.as_slice());
                self.block(&for_loop.body);
            }
            Statement::While(while_loop) => {
                self.expression(&while_loop.condition);
                self.block(&while_loop.body);
            }
            Statement::Return(exit) => self.expressions(exit.expression.as_slice()),
            Statement::FunctionCall(statement) => self.expressions(&statement.call.arguments),
            Statement::ConstAssert(assertion) => self.expression(&assertion.expression),
            Statement::Declaration(variable) => self.expressions(variable.initializer.as_slice()),
            _ => {}
        }
    }

    fn expressions(&mut self, expressions: &[ExpressionNode]) {
        for expression in expressions {
            self.expression(expression);
        }
    }

    fn expression(&mut self, expression: &ExpressionNode) {
        self.0.push(expression.span().start);
        match expression.node() {
            Expression::Parenthesized(inner) => self.expression(&inner.expression),
            Expression::NamedComponent(access) => self.expression(&access.base),
            Expression::Indexing(access) => {
                self.expression(&access.base);
                self.expression(&access.index);
            }
            Expression::Unary(unary) => self.expression(&unary.operand),
            Expression::Binary(binary) => {
                self.expression(&binary.left);
                self.expression(&binary.right);
            }
            Expression::FunctionCall(call) => self.expressions(&call.arguments),
            Expression::Literal(_) | Expression::TypeOrIdentifier(_) => {}
        }
    }
}
