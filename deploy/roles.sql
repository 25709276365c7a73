-- For psql 15 or later, as an administrator, with OWNER_PASSWORD and APPLICATION_PASSWORD in the environment.
\getenv owner_password OWNER_PASSWORD
\getenv application_password APPLICATION_PASSWORD
CREATE ROLE toolcrib_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE toolcrib LOGIN PASSWORD :'application_password';
CREATE DATABASE toolcrib OWNER toolcrib_owner ENCODING 'UTF8' TEMPLATE template0;
