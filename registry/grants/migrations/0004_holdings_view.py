from django.db import migrations

# For each kind of object: its table, and the expressions for its workspace, its kind, and whether it still exists.
OBJECTS = [
    ("workspaces_workspace", "o.id", "'workspace'", "true"),
    ("workspaces_subject", "o.workspace_id", "o.kind", "o.suspended_at IS NULL"),
    ("registry_package", "o.workspace_id", "'package'", "o.deleted_at IS NULL"),
    ("registry_tool", "o.workspace_id", "'tool'", "o.deleted_at IS NULL"),
]
NOT_A_ROLE = """h.group_id IN (SELECT group_ptr_id FROM workspaces_workspacegroup
    WHERE label NOT IN ('owner', 'author', 'approver', 'reviewer', 'member'))"""
HOLDERS = [("user", "h.user_id", "NULL::integer", "true"), ("group", "NULL::uuid", "h.group_id", NOT_A_ROLE)]

VIEW = " UNION ALL ".join(
    f"""SELECT md5(o.id || '{holder}' || h.id)::uuid AS id, {workspace} AS workspace_id, p.codename AS permission,
        {person} AS person_id, {group} AS group_id, {kind}::text AS object_kind, o.id AS object_id,
        o.name::text AS object_name
    FROM {table}{holder}permission h JOIN {table} o ON o.id = h.content_object_id
    JOIN auth_permission p ON p.id = h.permission_id WHERE {exists} AND {listed}"""
    for table, workspace, kind, exists in OBJECTS
    for holder, person, group, listed in HOLDERS
)


class Migration(migrations.Migration):
    dependencies = [("grants", "0003_terms_and_definitions"), ("workspaces", "0003_sessions_and_agent_permissions")]
    operations = [migrations.RunSQL([f"CREATE VIEW grants_holding AS {VIEW}"], "DROP VIEW grants_holding")]
